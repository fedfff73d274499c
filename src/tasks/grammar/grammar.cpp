#include "tasks/grammar/grammar.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "support/error.h"

namespace rushlight::tasks {
namespace {

constexpr size_t kMaxExpressions = 2'000'000;
constexpr int64_t kMaxStepsToBuild = 50'000'000;
constexpr int kMaxDerivativeLevels = 1000;

}  // namespace

Grammar::Grammar() : nodes_(2), slots_(1024), steps_left_(kMaxStepsToBuild) {
  nodes_[kEmpty].shortest = 0;
}

void Grammar::spend(size_t steps) {
  steps_left_ -= static_cast<int64_t>(steps);
  if (steps_left_ < 0) fail("the schema is too large or too ambiguous: it takes too many steps");
}

Expr Grammar::add(const Node& node) {
  if (nodes_.size() == kMaxExpressions)
    fail("the schema is too large or too ambiguous: it needs over {} expressions", nodes_.size());
  nodes_.push_back(node);
  return nodes_.size() - 1;
}

Expr& Grammar::slot_of(const Node& node) {
  const auto key = [](const Node& each) { return std::tie(each.kind, each.a, each.b, each.c); };
  uint64_t hash = 0;
  for (const uint32_t part : {static_cast<uint32_t>(node.kind), node.a, node.b, node.c})
    hash = (hash + part) * 0x9E3779B97F4A7C15;
  for (size_t at = hash >> 36;; ++at) {
    Expr& slot = slots_[at & (slots_.size() - 1)];
    if (slot == kNothing || key(nodes_[slot]) == key(node)) return slot;
  }
}

void Grammar::rehash(size_t slots) {
  slots_.assign(slots, kNothing);
  for (Expr expr = kEmpty + 1; expr < nodes_.size(); ++expr) {
    if (nodes_[expr].kind != Kind::kRule) slot_of(nodes_[expr]) = expr;
  }
}

Expr Grammar::intern(const Node& node) {
  spend(1);
  while (nodes_.size() * 2 > slots_.size()) rehash(slots_.size() * 4);
  Expr& slot = slot_of(node);
  if (slot == kNothing) {
    slot = add(node);
    summarize(slot);
  }
  return slot;
}

// Finds its shortest text and its depth from those of its parts. Returns whether the first changed.
bool Grammar::summarize(Expr expr) {
  Node& node = nodes_[expr];
  using Text = std::pair<uint64_t, uint8_t>;
  const auto text_of = [&](Expr part) { return Text(shortest(part), first_byte(part)); };
  const Text before = text_of(expr);
  Text text = before;
  int levels = 0;
  switch (node.kind) {
    case Kind::kConstant: break;
    case Kind::kBytes: text = Text(1, node.a); break;
    case Kind::kRule: text = text_of(node.a); break;
    case Kind::kSequence:
      text = {shortest(node.a) + shortest(node.b),
              first_byte(shortest(node.a) > 0 ? node.a : node.b)};
      levels = std::max(depth(node.a) + 1, shortest(node.a) > 0 ? 0 : depth(node.b));
      break;
    case Kind::kChoice:
      text = std::min(text_of(node.a), text_of(node.b));
      levels = std::max(depth(node.a) + 1, depth(node.b));
      break;
    case Kind::kRepeat:
      text = {uint64_t{node.b} * shortest(node.a), first_byte(node.a)};
      levels = depth(node.a) + 1;
      break;
  }
  if (text.first >= kUnbounded) text = Text(kUnbounded, 0);
  node.shortest = text.first;
  node.first_byte = text.second;
  node.depth = std::min(levels, kMaxDerivativeLevels);
  return text != before;
}

Expr Grammar::bytes(uint8_t low, uint8_t high) {
  return low > high ? kNothing : intern({Kind::kBytes, low, high});
}

Expr Grammar::literal(std::string_view text) {
  Expr result = kEmpty;
  for (size_t at = text.size(); at-- > 0;) result = sequence(bytes(text[at], text[at]), result);
  return result;
}

Expr Grammar::sequence(Expr head, Expr tail) {
  if (head == kNothing || tail == kNothing) return kNothing;
  if (head == kEmpty) return tail;
  return tail == kEmpty ? head : intern({Kind::kSequence, head, tail});
}

Expr Grammar::sequence(std::initializer_list<Expr> parts) {
  Expr result = kEmpty;
  for (size_t at = parts.size(); at-- > 0;) result = sequence(parts.begin()[at], result);
  return result;
}

// Flat, sorted and without repeats, which leaves a regular expression finitely many derivatives.
Expr Grammar::choice(std::vector<Expr> alternatives) {
  std::erase(alternatives, kNothing);
  if (alternatives.size() <= 1) return alternatives.empty() ? kNothing : alternatives[0];
  for (size_t at = alternatives.size(); at-- > 0;) {
    for (; nodes_[alternatives[at]].kind == Kind::kChoice; spend(1)) {
      alternatives.push_back(nodes_[alternatives[at]].a);
      alternatives[at] = nodes_[alternatives[at]].b;
    }
  }
  std::ranges::sort(alternatives);
  Expr result = alternatives[0];
  for (size_t at = 1; at < alternatives.size(); ++at) {
    if (alternatives[at] != alternatives[at - 1])
      result = intern({Kind::kChoice, alternatives[at], result});
  }
  return result;
}

Expr Grammar::repeat(Expr item, uint32_t least, uint32_t most) {
  if (least > most) return kNothing;
  if (most == 0 || item == kEmpty) return kEmpty;
  if (item == kNothing) return least == 0 ? kEmpty : kNothing;
  return intern({Kind::kRepeat, item, shortest(item) == 0 ? 0 : least, most});
}

Expr Grammar::rule(uint32_t shortest) { return add({.kind = Kind::kRule, .shortest = shortest}); }

void Grammar::define(Expr rule, Expr body) {
  nodes_[rule].a = body;
  summarize(rule);
}

void Grammar::close() {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    spend(nodes_.size());
    for (Expr expr = 0; expr < nodes_.size(); ++expr) has_changed |= summarize(expr);
  }
  closed_ = nodes_.size();
}

Expr Grammar::derive_part(Expr expr, uint8_t byte, int& last_byte, int level) {
  if (nodes_[expr].round == round_) return nodes_[expr].derived;
  if (level == kMaxDerivativeLevels) fail("the schema makes the reply nest too deeply");
  const auto part = [&](Expr each) { return derive_part(each, byte, last_byte, level + 1); };
  Expr result = kNothing;
  std::vector<Expr> others;  // Seldom needed.
  // A list is followed in this loop, so that only nesting takes recursion.
  for (Expr next = expr; shortest(next) < kUnbounded;) {
    spend(1);
    const Node node = nodes_[std::exchange(next, kNothing)];
    Expr found = kNothing;
    switch (node.kind) {
      case Kind::kConstant: break;
      case Kind::kRule: next = node.a; break;
      case Kind::kBytes:
        if (byte > node.b) break;
        last_byte = std::min<int>(last_byte, byte < node.a ? node.a - 1 : node.b);
        if (byte >= node.a) found = kEmpty;
        break;
      case Kind::kSequence:
        found = sequence(part(node.a), node.b);
        if (shortest(node.a) == 0) next = node.b;
        break;
      case Kind::kChoice:
        found = part(node.a);
        next = node.b;
        break;
      case Kind::kRepeat:
        found = part(node.a);
        if (found == kNothing) break;
        found = sequence(found, repeat(node.a, std::max<uint32_t>(node.b, 1) - 1,
                                       node.c == kUnbounded ? kUnbounded : node.c - 1));
        break;
    }
    if (found == kNothing) continue;
    if (result != kNothing) others.push_back(result);
    result = found;
  }
  if (!others.empty()) {
    others.push_back(result);
    result = choice(std::move(others));
  }
  nodes_[expr].round = round_;
  return nodes_[expr].derived = result;
}

Grammar::Derivative Grammar::derive(Expr expr, uint8_t byte) {
  ++round_;
  int last_byte = 255;
  const Expr rest = derive_part(expr, byte, last_byte, 0);
  return {rest, last_byte};
}

Expr Grammar::after(Expr expr, std::string_view text) {
  for (size_t at = 0; at < text.size() && expr != kNothing; ++at)
    expr = derive(expr, text[at]).rest;
  return expr;
}

// An expression's parts have lower numbers, so one pass downwards marks and one upwards moves.
Expr Grammar::collect(Expr live) {
  const auto for_parts = [](Node& node, const auto& action) {
    if (node.kind != Kind::kBytes) action(node.a);
    if (node.kind == Kind::kSequence || node.kind == Kind::kChoice) action(node.b);
  };
  std::vector<Expr> moved(nodes_.size());
  moved[live] = 1;
  for (Expr expr = live; expr >= closed_; --expr) {
    if (moved[expr] != 0) for_parts(nodes_[expr], [&](Expr part) { moved[part] = 1; });
  }
  const auto renumber = [&](Expr& expr) { expr = expr < closed_ ? expr : moved[expr]; };
  size_t kept = closed_;
  for (Expr expr = closed_; expr <= live; ++expr) {
    if (moved[expr] == 0) continue;
    for_parts(nodes_[expr], renumber);
    nodes_[kept] = nodes_[expr];
    moved[expr] = kept++;
  }
  nodes_.resize(kept);
  rehash(slots_.size());
  renumber(live);
  return live;
}

}  // namespace rushlight::tasks
