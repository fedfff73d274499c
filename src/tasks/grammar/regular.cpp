#include "tasks/grammar/regular.h"

#include <algorithm>
#include <map>
#include <utility>

#include "support/error.h"

namespace rushlight::tasks {
namespace {

constexpr size_t kMaxDfaStates = 100'000;

// The texts of `a` that fit `b`, or that do not. Each pair of derivatives becomes a state.
Expr product(Grammar& grammar, Expr a, Expr b, bool fits_b) {
  std::vector<std::pair<Expr, Expr>> pairs = {{a, b}};
  std::map<std::pair<Expr, Expr>, size_t> numbers = {{pairs[0], 0}};
  std::vector<DfaState> states;
  while (states.size() < pairs.size()) {
    if (pairs.size() > kMaxDfaStates)
      fail("the schema is too large: one value needs over {} states", kMaxDfaStates);
    const auto [left, right] = pairs[states.size()];
    DfaState& state = states.emplace_back();
    state.accepts = grammar.shortest(left) == 0 && (grammar.shortest(right) == 0) == fits_b;
    for (int low = 0, high = 0; low < 256; low = high + 1) {
      const Grammar::Derivative first = grammar.derive(left, low);
      high = first.last_byte;
      if (first.rest == kNothing) continue;
      const Grammar::Derivative second = grammar.derive(right, low);
      high = std::min(high, second.last_byte);
      if (fits_b && second.rest == kNothing) continue;
      const auto [entry, is_new] = numbers.try_emplace({first.rest, second.rest}, pairs.size());
      if (is_new) pairs.push_back(entry->first);
      state.edges.push_back({static_cast<uint8_t>(low), static_cast<uint8_t>(high), entry->second});
    }
  }
  return from_dfa(grammar, states);
}

}  // namespace

Expr from_dfa(Grammar& grammar, std::span<const DfaState> states) {
  // A breadth-first search from the accepting states gives each rule its shortest length. States
  // that it misses are dead ends.
  std::vector<std::vector<size_t>> sources(states.size());
  std::vector<Expr> rules(states.size(), kNothing);
  std::vector<size_t> queue;
  for (size_t at = 0; at < states.size(); ++at) {
    for (const DfaState::Edge& edge : states[at].edges) sources[edge.target].push_back(at);
    if (!states[at].accepts) continue;
    rules[at] = grammar.rule(0);
    queue.push_back(at);
  }
  for (size_t done = 0; done < queue.size(); ++done) {
    for (const size_t source : sources[queue[done]]) {
      if (rules[source] != kNothing) continue;
      rules[source] = grammar.rule(grammar.shortest(rules[queue[done]]) + 1);
      queue.push_back(source);
    }
  }
  for (const size_t at : queue) {
    std::vector<Expr> ways = {states[at].accepts ? kEmpty : kNothing};
    for (const auto& [low, high, target] : states[at].edges)
      ways.push_back(grammar.sequence(grammar.bytes(low, high), rules[target]));
    grammar.define(rules[at], grammar.choice(std::move(ways)));
  }
  return rules[0];
}

Expr intersect(Grammar& grammar, Expr a, Expr b) { return product(grammar, a, b, true); }

Expr subtract(Grammar& grammar, Expr a, Expr b) {
  return b == kNothing ? a : product(grammar, a, b, false);
}

Expr delimited(Grammar& grammar, Expr text, std::string_view delimiter) {
  const Expr end = grammar.literal(delimiter);
  const Expr more = grammar.repeat(grammar.bytes(0, 255), 1);
  return subtract(grammar, grammar.sequence(text, end),
                  grammar.sequence({grammar.any_bytes(), end, more}));
}

}  // namespace rushlight::tasks
