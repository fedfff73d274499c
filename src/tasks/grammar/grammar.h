// Grammars over bytes, as shared expressions that are matched by Brzozowski's derivatives: the
// derivative of an expression by a byte is the expression for what may follow that byte.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace rushlight::tasks {

/// Expressions that are built alike have the same number.
using Expr = uint32_t;

inline constexpr Expr kNothing = 0;  ///< Matches no text.
inline constexpr Expr kEmpty = 1;    ///< Matches the empty text.
/// A count without a limit, and the length of the shortest text where there is none.
inline constexpr uint32_t kUnbounded = 1U << 30;

/// Throws Error once it grows too large, or has used up its steps.
class Grammar {
 public:
  Grammar();

  Expr bytes(uint8_t low, uint8_t high);
  Expr literal(std::string_view text);
  Expr sequence(Expr head, Expr tail);
  Expr sequence(std::initializer_list<Expr> parts);
  Expr choice(std::vector<Expr> alternatives);
  Expr repeat(Expr item, uint32_t least = 0, uint32_t most = kUnbounded);
  Expr optional(Expr item) { return choice({kEmpty, item}); }
  Expr any_bytes() { return repeat(bytes(0, 255)); }

  /// Stands for an expression that is defined later, and that must not be left-recursive. Unless
  /// the length of its shortest text is given, that must not be 0, and it has no derivative until
  /// `close`.
  Expr rule(uint32_t shortest = kUnbounded);
  void define(Expr rule, Expr body);
  /// Once all rules are defined. `collect` keeps whatever was built by then.
  void close();

  struct Derivative {
    Expr rest;
    int last_byte;  ///< The bytes up to this one have the same derivative.
  };
  Derivative derive(Expr expr, uint8_t byte);
  /// What may follow `text`.
  Expr after(Expr expr, std::string_view text);
  bool matches(Expr expr, std::string_view text) { return shortest(after(expr, text)) == 0; }

  /// The length of its shortest texts, and the least byte with which one of those starts.
  uint32_t shortest(Expr expr) const { return nodes_[expr].shortest; }
  uint8_t first_byte(Expr expr) const { return nodes_[expr].first_byte; }
  /// Grows with each bracket that is open.
  int depth(Expr expr) const { return nodes_[expr].depth; }

  /// How many expressions were built since `close`.
  size_t garbage() const { return nodes_.size() - closed_; }
  /// Drops those but for `live`, and returns its new number.
  Expr collect(Expr live);

  void allow_steps(int64_t steps) { steps_left_ = steps; }
  void spend(size_t steps);

 private:
  enum class Kind : uint8_t { kConstant, kBytes, kSequence, kChoice, kRepeat, kRule };

  // A choice is a list, in which `a` is one alternative and `b` has the later ones.
  struct Node {
    Kind kind = Kind::kConstant;
    uint32_t a = 0, b = 0, c = 0;
    uint32_t shortest = kUnbounded;
    uint8_t first_byte = 0;
    uint16_t depth = 0;
    // Its derivative, if that was taken in this round.
    Expr derived = kNothing;
    uint64_t round = 0;
  };

  Expr add(const Node& node);
  Expr intern(const Node& node);
  Expr& slot_of(const Node& node);
  void rehash(size_t slots);
  bool summarize(Expr expr);
  Expr derive_part(Expr expr, uint8_t byte, int& last_byte, int level);

  std::vector<Node> nodes_;
  std::vector<Expr> slots_;  // A hash table with linear probing, in which kNothing is vacant.
  size_t closed_ = 0;
  uint64_t round_ = 0;
  int64_t steps_left_;
};

}  // namespace rushlight::tasks
