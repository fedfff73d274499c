// The simplification rules, substitution and printing.
#include "compiler/ir/sym_int.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "compiler/ir/names.h"
#include "compiler/ir/polynomial.h"
#include "support/error.h"
#include "support/lists.h"

namespace rushlight {
namespace {

using Kind = Atom::Kind;

// The atom, if `value` is one atom plus a constant.
const Atom* lone_atom(const SymInt& value) {
  const auto monomials = value.monomials();
  const bool is_lone =
      monomials.size() == 1 && monomials[0].coefficient == 1 && monomials[0].factors.size() == 1;
  return is_lone ? monomials[0].factors[0].get() : nullptr;
}

struct Split {
  SymInt quotient;
  SymInt rest;
};

// value = divisor * quotient + rest, where no term of rest is a multiple of the divisor and its
// offset lies in [0, divisor).
Split split_multiples(const SymInt& value, int64_t divisor) {
  std::vector<Monomial> whole;
  std::vector<Monomial> rest;
  for (const Monomial& monomial : value.monomials()) {
    if (monomial.coefficient % divisor == 0) {
      whole.push_back({monomial.coefficient / divisor, monomial.factors});
    } else {
      rest.push_back(monomial);
    }
  }
  return {{floor_div(value.offset(), divisor), std::move(whole)},
          {floor_mod(value.offset(), divisor), std::move(rest)}};
}

SymInt divide_by_positive(const SymInt& value, int64_t divisor) {
  const auto [quotient, rest] = split_multiples(value, divisor);
  if (rest.is_constant()) return quotient;

  int64_t common = divisor;
  for (const Monomial& monomial : rest.monomials()) {
    common = std::gcd(common, monomial.coefficient % divisor);
  }
  if (common > 1) {
    return quotient + divide_by_positive(split_multiples(rest, common).quotient, divisor / common);
  }
  // Strided layers stack up as (x // a + k) // b, which is (x + k*a) // (a*b).
  const Atom* inner = lone_atom(rest);
  if (inner != nullptr && inner->kind == Kind::kFloorDiv && inner->right.is_constant() &&
      inner->right.value() < INT32_MAX / divisor) {
    return quotient + floor_div(inner->left + rest.offset() * inner->right, inner->right * divisor);
  }
  return quotient + make_atom(Kind::kFloorDiv, rest, divisor);
}

// Whether a <= b on every call. Either may be an extreme constant, so the plain bounds go first.
bool always_at_most(const SymInt& a, const SymInt& b) {
  if (a.range().max <= b.range().min) return true;
  if (a.is_constant() || b.is_constant()) return false;
  if ((b - a).range().min >= 0) return true;
  const Atom* low = lone_atom(a);
  const Atom* high = lone_atom(b);
  const auto is_operand = [](const Atom& atom, const SymInt& x) {
    return atom.left == x || atom.right == x;
  };
  return (low != nullptr && low->kind == Kind::kMin && is_operand(*low, b - a.offset())) ||
         (high != nullptr && high->kind == Kind::kMax && is_operand(*high, a - b.offset()));
}

SymInt commutative_atom(Kind kind, const SymInt& a, const SymInt& b) {
  const bool in_order = b.is_constant() || (!a.is_constant() && a.hash() < b.hash());
  return in_order ? make_atom(kind, a, b) : make_atom(kind, b, a);
}

std::string to_string(const Atom& atom) {
  if (atom.kind == Kind::kSymbol) return atom.symbol.name;
  return fmt::format("{}({}, {})", kAtomNames[static_cast<size_t>(atom.kind)], to_string(atom.left),
                     to_string(atom.right));
}

}  // namespace

int64_t SymInt::value() const {
  if (!is_constant()) fail("expected a constant, found {}, which can vary", to_string(*this));
  return offset_;
}

const Symbol* SymInt::as_symbol() const {
  const Atom* atom = offset_ == 0 ? lone_atom(*this) : nullptr;
  return atom != nullptr && atom->kind == Kind::kSymbol ? &atom->symbol : nullptr;
}

SymInt operator-(const SymInt& a) { return a * -1; }
SymInt operator-(const SymInt& a, const SymInt& b) { return a == b ? 0 : a + -b; }

SymInt floor_div(const SymInt& a, const SymInt& b) {
  if (b == 0) fail("size arithmetic divides by zero");
  if (b.is_constant()) return b.value() < 0 ? floor_div(-a, -b) : divide_by_positive(a, b.value());
  if (const auto quotient = divide_exactly(a, b)) return *quotient;
  return make_atom(Kind::kFloorDiv, a, b);
}

SymInt floor_mod(const SymInt& a, const SymInt& b) {
  const bool is_positive_constant = b.is_constant() && b.value() > 0;
  const SymInt rest = is_positive_constant ? split_multiples(a, b.value()).rest : a;
  const SymInt quotient = floor_div(rest, b);
  if (quotient.is_constant() || quotient * b == rest) return rest - quotient * b;
  return make_atom(Kind::kMod, rest, b);
}

SymInt ceil_div(const SymInt& a, const SymInt& b) { return floor_div(a - 1, b) + 1; }

SymInt min(const SymInt& a, const SymInt& b) {
  if (always_at_most(a, b)) return a;
  return always_at_most(b, a) ? b : commutative_atom(Kind::kMin, a, b);
}

SymInt max(const SymInt& a, const SymInt& b) {
  if (always_at_most(a, b)) return b;
  return always_at_most(b, a) ? a : commutative_atom(Kind::kMax, a, b);
}

SymInt equal(const SymInt& a, const SymInt& b) {
  if (a == b) return 1;
  if (less(a, b) == 1 || less(b, a) == 1) return 0;
  // Equality of a truth value with 0 or 1 needs no atom.
  if (b.is_constant() && a.range() == Range{0, 1}) return b == 1 ? a : 1 - a;
  return commutative_atom(Kind::kEqual, a, b);
}

SymInt less(const SymInt& a, const SymInt& b) {
  if (always_at_most(b, a)) return 0;
  if (a.range().max < b.range().min) return 1;
  if (!a.is_constant() && !b.is_constant() && always_at_most(a + 1, b)) return 1;
  return make_atom(Kind::kLess, a, b);
}

SymInt less_equal(const SymInt& a, const SymInt& b) { return 1 - less(b, a); }

SymInt select(const SymInt& condition, const SymInt& if_true, const SymInt& if_false) {
  if (condition.is_constant()) return condition != 0 ? if_true : if_false;
  return if_false + condition * (if_true - if_false);
}

SymInt combine(Kind kind, const SymInt& a, const SymInt& b) {
  switch (kind) {
    case Kind::kFloorDiv: return floor_div(a, b);
    case Kind::kMod: return floor_mod(a, b);
    case Kind::kMin: return min(a, b);
    case Kind::kMax: return max(a, b);
    case Kind::kEqual: return equal(a, b);
    default: return less(a, b);
  }
}

SymInt substitute(const SymInt& value,
                  const std::function<std::optional<SymInt>(const Symbol&)>& lookup) {
  SymInt sum = value.offset();
  for (const Monomial& monomial : value.monomials()) {
    SymInt term = monomial.coefficient;
    for (const auto& atom : monomial.factors) {
      term = term * (atom->kind == Kind::kSymbol
                         ? lookup(atom->symbol).value_or(SymInt(0, {{1, {atom}}}))
                         : combine(atom->kind, substitute(atom->left, lookup),
                                   substitute(atom->right, lookup)));
    }
    sum = sum + term;
  }
  return sum;
}

std::string to_string(const SymInt& value) {
  std::string text;
  const auto append = [&](int64_t coefficient, const std::string& factors) {
    std::string digits = std::to_string(coefficient);
    if (coefficient < 0) digits.erase(0, 1);
    if (coefficient < 0) text += text.empty() ? "-" : " - ";
    if (coefficient > 0 && !text.empty()) text += " + ";
    text += digits == "1" && !factors.empty() ? factors.substr(1) : digits + factors;
  };
  for (const Monomial& monomial : value.monomials()) {
    std::string factors;
    for (const auto& atom : monomial.factors) factors += '*' + to_string(*atom);
    append(monomial.coefficient, factors);
  }
  if (value.offset() != 0 || text.empty()) append(value.offset(), "");
  return text;
}

SymInt product(std::span<const SymInt> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), SymInt(1), std::multiplies());
}

std::string to_string(const Shape& shape) {
  return fmt::format("[{}]", comma_list(shape, [](const SymInt& size) { return to_string(size); }));
}

std::vector<int64_t> values_of(const Shape& shape) {
  std::vector<int64_t> values;
  values.reserve(shape.size());
  for (const SymInt& size : shape) values.push_back(size.value());
  return values;
}

bool is_static(const Shape& shape) { return std::ranges::all_of(shape, &SymInt::is_constant); }

}  // namespace rushlight
