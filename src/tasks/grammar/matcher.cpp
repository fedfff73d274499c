#include "tasks/grammar/matcher.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/error.h"

namespace rushlight::tasks {
namespace {

constexpr int64_t kMaxStepsPerToken = 20'000'000;
// A table takes 1 KiB, and this price keeps those of one token under 64 MiB.
constexpr size_t kStepsPerTable = 320;
// Past any of these, the caches start afresh.
constexpr size_t kMaxKeptTables = 8192;
constexpr size_t kMaxKeptExpressions = 250'000;
constexpr size_t kMaxKeptMoveBytes = 16 << 20;
// A shorter walk over the trie costs little more than applying its result.
constexpr size_t kCostlyWalk = 8192;
// From here on the reply must head for its end. JSON takes two to five for each level.
constexpr int kMaxOpenDepth = 200;
// A longer ending is reckoned at a token for each byte.
constexpr uint32_t kMaxPlannedBytes = 8192;

}  // namespace

Matcher::Matcher(Grammar& grammar, Expr start, const Vocabulary& vocabulary,
                 std::span<const Token> stop_tokens, bool starts_text)
    : grammar_(grammar),
      current_(start),
      vocabulary_(vocabulary),
      stop_tokens_(stop_tokens.begin(), stop_tokens.end()),
      is_at_start_(starts_text) {
  std::erase_if(stop_tokens_,
                [&](Token token) { return token < 0 || token >= std::ssize(vocabulary.bytes); });
  forget_states();
}

void Matcher::forget_states() {
  states_.clear();
  state_ids_.clear();
  tables_.clear();
  costly_moves_.clear();
  state_of(kNothing);
}

bool Matcher::is_stop(Token token) const { return std::ranges::count(stop_tokens_, token) > 0; }

Matcher::StateId Matcher::state_of(Expr expr) {
  const auto [entry, is_new] = state_ids_.try_emplace(expr, states_.size());
  if (is_new) states_.push_back({.expr = expr});
  return entry->second;
}

const Matcher::Table& Matcher::table_of(StateId state) {
  if (states_[state].table != nullptr) return *states_[state].table;
  grammar_.spend(kStepsPerTable);
  Table& table = tables_.emplace_back();
  for (int byte = 0; byte < 256;) {
    const auto [rest, last_byte] = grammar_.derive(states_[state].expr, byte);
    if (rest != kNothing)
      std::fill(table.begin() + byte, table.begin() + last_byte + 1, state_of(rest));
    byte = last_byte + 1;
  }
  states_[state].table = &table;
  return table;
}

Matcher::StateId Matcher::after_plain(StateId state) {
  if (states_[state].after_plain) return *states_[state].after_plain;
  const auto after_range = [&](const Utf8Range& range) {
    StateId at = state;
    for (size_t i = 0; i < range.low.size(); ++i) {
      const Table& table = table_of(at);
      const auto low = static_cast<uint8_t>(range.low[i]);
      at = table[low];
      for (int byte = low; byte <= static_cast<uint8_t>(range.high[i]); ++byte) {
        if (table[byte] != at) return kUneven;
      }
    }
    return at;
  };
  const StateId first = after_range(plain_ranges_[0]);
  const bool is_even =
      first != kUneven && std::ranges::all_of(plain_ranges_, [&](const auto& range) {
        return after_range(range) == first;
      });
  return *(states_[state].after_plain = is_even ? first : kUneven);
}

uint32_t Matcher::group_of(StateId target) {
  uint32_t& group = states_[target].group;
  if (group >= moves_.targets.size() || moves_.targets[group] != target) {
    group = moves_.targets.size();
    moves_.targets.push_back(target);
  }
  return group;
}

// Returns how many nodes it reached.
size_t Matcher::walk(const TokenTrie& trie, const TokenTrie::Node& node, StateId state) {
  const Table& table = table_of(state);
  size_t count = 1;
  for (const TokenTrie::Node& child : trie.children_of(node)) {
    const StateId target = table[child.byte];
    if (target == kDead) continue;
    for (const uint32_t token : trie.tokens_at(child)) moves_.groups[token] = group_of(target);
    count += child.child_count > 0 ? walk(trie, child, target) : 1;
  }
  return count;
}

const Matcher::Moves& Matcher::moves_from(StateId state) {
  if (const auto found = costly_moves_.find(state); found != costly_moves_.end())
    return found->second;
  const size_t size = vocabulary_.bytes.size();
  moves_.targets = {kDead};
  std::array<StateId, kMaxPlainLength + 1> by_length = {kDead};
  StateId at = state;
  for (int length = 1; length <= kMaxPlainLength && at != kUneven; ++length)
    by_length[length] = at = after_plain(at);
  const bool is_even = at != kUneven;
  moves_.groups.assign(size, 0);
  if (is_even && by_length[1] != kDead) {
    for (uint32_t& each : by_length) each = group_of(each);
    std::ranges::transform(vocabulary_.plain_lengths, moves_.groups.begin(),
                           [&](uint8_t length) { return by_length[length]; });
  }
  const TokenTrie& trie = is_even ? vocabulary_.not_plain : vocabulary_.all;
  const size_t walked = walk(trie, trie.nodes[0], state);
  // Only free text takes a byte that is not UTF-8, and there the other special tokens may come too.
  if (table_of(state)[0xC0] != kDead) {
    for (const uint32_t token : vocabulary_.unspelled) moves_.groups[token] = group_of(state);
  }
  for (const Token token : stop_tokens_) moves_.groups[token] = 0;
  if (walked < kCostlyWalk) return moves_;
  if (costly_moves_.size() * size * sizeof(uint32_t) > kMaxKeptMoveBytes) costly_moves_.clear();
  return costly_moves_[state] = moves_;
}

// The ending that is counted is the first in byte order of the shortest ones. What is left of it
// after any token is then the ending of that state, so a reply that fits now will fit later too.
uint32_t Matcher::tokens_to_end(StateId state) {
  if (grammar_.shortest(states_[state].expr) > kMaxPlannedBytes)
    return grammar_.shortest(states_[state].expr);
  std::vector<StateId> path;
  for (StateId at = state; !states_[at].tokens_to_end; at = states_[at].towards_end) {
    const Expr expr = states_[at].expr;
    if (grammar_.shortest(expr) == 0) {
      states_[at].tokens_to_end = 0;
      break;
    }
    const StateId next = state_of(grammar_.derive(expr, grammar_.first_byte(expr)).rest);
    states_[at].towards_end = next;
    path.push_back(at);
  }
  const TokenTrie& trie = vocabulary_.all;
  for (; !path.empty(); path.pop_back()) {
    uint32_t fewest = kUnbounded;
    const TokenTrie::Node* node = trie.nodes.data();
    for (StateId at = path.back(); states_[at].towards_end != kDead;) {
      const uint8_t byte = grammar_.first_byte(states_[at].expr);
      const std::span<const TokenTrie::Node> children = trie.children_of(*node);
      const auto child = std::ranges::lower_bound(children, byte, {}, &TokenTrie::Node::byte);
      if (child == children.end() || child->byte != byte) break;
      node = &*child;
      at = states_[at].towards_end;
      if (!std::ranges::all_of(trie.tokens_at(*node), [&](Token token) { return is_stop(token); }))
        fewest = std::min(fewest, *states_[at].tokens_to_end + 1);
    }
    states_[path.back()].tokens_to_end = fewest;
  }
  return *states_[state].tokens_to_end;
}

void Matcher::mask(std::span<float> logits, int64_t tokens_left) {
  if (tables_.size() > kMaxKeptTables || grammar_.garbage() > kMaxKeptExpressions) {
    current_ = grammar_.collect(current_);
    forget_states();
  }
  grammar_.allow_steps(kMaxStepsPerToken);
  const StateId state = state_of(current_);
  if (!std::exchange(has_masked_, true)) {
    const uint32_t needed = tokens_to_end(state);
    if (needed == kUnbounded) fail("the model's tokens cannot spell the shortest reply that fits");
    if (needed > tokens_left) {
      fail("max_tokens: the shortest reply that fits takes {} tokens, and there is room for {}",
           needed, tokens_left);
    }
  }
  if (grammar_.depth(current_) > kMaxOpenDepth)
    tokens_left = std::min<int64_t>(tokens_left, tokens_to_end(state));

  const Moves& moves = moves_from(state);
  std::vector<float> ceilings(moves.targets.size(), -INFINITY);
  for (size_t group = 1; group < ceilings.size(); ++group) {
    const StateId target = moves.targets[group];
    if (grammar_.shortest(states_[target].expr) < tokens_left ||
        tokens_to_end(target) < tokens_left)
      ceilings[group] = INFINITY;
  }
  std::vector<std::pair<Token, float>> stops;
  if (grammar_.shortest(current_) == 0) {
    for (const Token token : stop_tokens_) stops.emplace_back(token, logits[token]);
  }
  if (std::ranges::count(ceilings, -INFINITY) > 1) {
    // The likeliest token that fits, and the likeliest that also leaves room.
    float fitting = -INFINITY, kept = -INFINITY;
    for (const auto& [token, logit] : stops) kept = std::max(kept, logit);
    for (size_t token = 0; token < logits.size(); ++token) {
      const uint32_t group = moves.groups[token];
      if (group != 0) fitting = std::max(fitting, logits[token]);
      kept = std::max(kept, std::min(logits[token], ceilings[group]));
    }
    was_steered_ |= fitting > kept;
  }
  // Returns whether any token is left. A NaN stays, for the sampler to report.
  const auto apply = [&] {
    for (size_t token = 0; token < logits.size(); ++token)
      logits[token] = std::min(logits[token], ceilings[moves.groups[token]]);
    if (is_at_start_) {
      for (const uint32_t token : vocabulary_.changed_at_start) logits[token] = -INFINITY;
    }
    for (const auto& [token, logit] : stops) logits[token] = logit;
    return std::ranges::any_of(logits, [](float logit) { return logit != -INFINITY; });
  };
  if (apply()) return;
  // The logits processors have ruled out all that may come, and the grammar comes first.
  std::ranges::fill(logits, 0);
  for (auto& [token, logit] : stops) logit = 0;
  if (!apply()) fail("none of the model's tokens can continue or end the reply");
}

void Matcher::accept(Token token) {
  if (is_stop(token)) return;
  const std::string& bytes = vocabulary_.bytes.at(token);
  current_ = grammar_.after(current_, bytes);
  if (current_ == kNothing) fail("expected a token that fits the reply's format, found {}", token);
  is_at_start_ &= std::ranges::all_of(bytes, is_marker_byte);
}

}  // namespace rushlight::tasks
