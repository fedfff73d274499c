// Integers that may depend on a call's sizes or data.
//
// Each is a polynomial over atoms, kept in one canonical form, so most equal expressions compare
// equal and an expression that is constant *is* a constant, however it was built.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace rushlight {

/// Inclusive bounds. The extremes of int64 stand for "unbounded".
struct Range {
  int64_t min = INT64_MIN;
  int64_t max = INT64_MAX;

  bool operator==(const Range&) const = default;
};

/// An integer that is bound at run time. Whatever binds it enforces its range.
struct Symbol {
  std::string name;
  Range range;
  /// Its value in the example call, or a guess if it depends on data.
  int64_t example = 0;
  /// 0 for an input's size. Symbols read from data count up from 1 in program order.
  int stage = 0;

  bool operator==(const Symbol&) const = default;
};

struct Atom;

/// A coefficient times a product of atoms.
struct Monomial {
  int64_t coefficient = 0;
  std::vector<std::shared_ptr<const Atom>> factors;

  bool operator==(const Monomial&) const = default;
};

class SymInt {
 public:
  SymInt() = default;
  template <std::integral T>
  SymInt(T value) : offset_(static_cast<int64_t>(value)) {}
  explicit SymInt(const Symbol& symbol);
  /// The sum of `offset` and the monomials, which may be in any order.
  SymInt(int64_t offset, std::vector<Monomial> monomials);

  bool is_constant() const { return variable_ == nullptr; }
  /// Throws Error unless it is constant.
  int64_t value() const;
  /// The symbol, if it is exactly one.
  const Symbol* as_symbol() const;

  Range range() const;
  int64_t example() const;
  /// The latest stage among its symbols: from then on, its value is known.
  int stage() const;
  /// How deeply its atoms nest.
  int depth() const;

  int64_t offset() const { return offset_; }
  std::span<const Monomial> monomials() const;
  uint64_t hash() const;

  /// Whether both have the same canonical form. If not, they may still be equal at run time.
  bool operator==(const SymInt& other) const;

 private:
  struct Variable;

  int64_t offset_ = 0;
  std::shared_ptr<const Variable> variable_;
};

/// What a polynomial cannot express. Atoms are interned: equal atoms are the same object.
struct Atom {
  enum class Kind : uint8_t { kSymbol, kFloorDiv, kMod, kMin, kMax, kEqual, kLess };

  Kind kind = Kind::kSymbol;
  Symbol symbol;  ///< For kSymbol; the others have two operands.
  SymInt left;
  SymInt right;

  // These follow from the above.
  Range range;
  int64_t example = 0;
  int stage = 0;
  int depth = 0;
  uint64_t hash = 0;
};

// Arithmetic throws Error if a coefficient overflows, or a divisor is the constant 0.
SymInt operator+(const SymInt& a, const SymInt& b);
SymInt operator-(const SymInt& a, const SymInt& b);
SymInt operator*(const SymInt& a, const SymInt& b);
SymInt operator-(const SymInt& a);
SymInt floor_div(const SymInt& a, const SymInt& b);
SymInt floor_mod(const SymInt& a, const SymInt& b);
/// For a positive divisor.
SymInt ceil_div(const SymInt& a, const SymInt& b);
SymInt min(const SymInt& a, const SymInt& b);
SymInt max(const SymInt& a, const SymInt& b);

// Truth values are 0 and 1: `*` is "and", `max` is "or", and `1 - x` is "not".
SymInt equal(const SymInt& a, const SymInt& b);
SymInt less(const SymInt& a, const SymInt& b);
SymInt less_equal(const SymInt& a, const SymInt& b);
SymInt select(const SymInt& condition, const SymInt& if_true, const SymInt& if_false);

/// The operation that an atom of this kind stands for, simplified.
SymInt combine(Atom::Kind kind, const SymInt& a, const SymInt& b);

/// Replaces each symbol for which `lookup` has a value, and simplifies.
SymInt substitute(const SymInt& value,
                  const std::function<std::optional<SymInt>(const Symbol&)>& lookup);

/// Such as "2*s0 + floordiv(s1, 4) - 1". The IR's text form parses it back.
std::string to_string(const SymInt& value);

using Shape = std::vector<SymInt>;

SymInt product(std::span<const SymInt> sizes);
/// Such as "[s0, 3]".
std::string to_string(const Shape& shape);
/// Throws Error unless every size is constant.
std::vector<int64_t> values_of(const Shape& shape);
bool is_static(const Shape& shape);

}  // namespace rushlight

template <>
struct std::hash<rushlight::SymInt> {
  size_t operator()(const rushlight::SymInt& value) const { return value.hash(); }
};
