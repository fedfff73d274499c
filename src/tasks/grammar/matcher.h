// Tells which tokens a grammar allows next.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "tasks/grammar/characters.h"
#include "tasks/grammar/vocabulary.h"

namespace rushlight::tasks {

/// Runs the tokens through an automaton whose states are the grammar's derivatives, and which is
/// built only as far as tokens reach.
class Matcher {
 public:
  /// `grammar` must be closed. `starts_text` is as for TextStream.
  Matcher(Grammar& grammar, Expr start, const Vocabulary& vocabulary,
          std::span<const Token> stop_tokens, bool starts_text);

  /// As ReplyFormat::mask.
  void mask(std::span<float> logits, int64_t tokens_left);
  void accept(Token token);
  /// As ReplyFormat::was_steered.
  bool was_steered() const { return was_steered_; }

 private:
  using StateId = uint32_t;
  using Table = std::array<StateId, 256>;
  static constexpr StateId kDead = 0;

  struct State {
    Expr expr = kNothing;
    const Table* table = nullptr;
    /// Where every plain character leads, which is kUneven if they part.
    std::optional<StateId> after_plain;
    /// The fewest tokens that spell its shortest text, and the state after that text's first byte.
    std::optional<uint32_t> tokens_to_end;
    StateId towards_end = kDead;
    /// Its place among the targets of the moves being found, if it is there.
    uint32_t group = 0;
  };
  static constexpr StateId kUneven = UINT32_MAX;

  /// The tokens, grouped by the state to which they lead.
  struct Moves {
    std::vector<uint32_t> groups;
    std::vector<StateId> targets;
  };

  void forget_states();
  StateId state_of(Expr expr);
  const Table& table_of(StateId state);
  StateId after_plain(StateId state);
  uint32_t group_of(StateId target);
  size_t walk(const TokenTrie& trie, const TokenTrie::Node& node, StateId state);
  const Moves& moves_from(StateId state);
  uint32_t tokens_to_end(StateId state);
  bool is_stop(Token token) const;

  Grammar& grammar_;
  Expr current_;
  const Vocabulary& vocabulary_;
  std::vector<Token> stop_tokens_;
  bool is_at_start_;
  bool has_masked_ = false;
  bool was_steered_ = false;
  std::vector<Utf8Range> plain_ranges_ = utf8_ranges(plain_characters());

  std::vector<State> states_;
  std::unordered_map<Expr, StateId> state_ids_;
  std::deque<Table> tables_;
  Moves moves_;
  std::unordered_map<StateId, Moves> costly_moves_;
};

}  // namespace rushlight::tasks
