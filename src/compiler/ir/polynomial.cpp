// SymInt's canonical form: interned atoms, and sorted monomials with like ones merged.
#include "compiler/ir/polynomial.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "base/arithmetic.h"
#include "compiler/ir/hash.h"
#include "compiler/ir/interval.h"
#include "support/error.h"
#include "support/limits.h"

namespace rushlight {
namespace {

using AtomPointer = std::shared_ptr<const Atom>;

[[noreturn]] void overflow() { fail("size arithmetic overflows 64 bits"); }

int64_t checked_add(int64_t a, int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) overflow();
  return a;
}

int64_t checked_mul(int64_t a, int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) overflow();
  return a;
}

Range point(int64_t value) { return {value, value}; }

class AtomTable {
 public:
  AtomPointer intern(Atom atom) {
    const std::scoped_lock lock(mutex_);
    for (auto [entry, end] = atoms_.equal_range(atom.hash); entry != end; ++entry) {
      AtomPointer known = entry->second.lock();
      if (known != nullptr && known->kind == atom.kind && known->symbol == atom.symbol &&
          known->left == atom.left && known->right == atom.right) {
        return known;
      }
    }
    if (atoms_.size() >= next_sweep_) {
      std::erase_if(atoms_, [](const auto& entry) { return entry.second.expired(); });
      next_sweep_ = 2 * atoms_.size() + kFirstSweep;
    }
    auto fresh = std::make_shared<const Atom>(std::move(atom));
    atoms_.emplace(fresh->hash, fresh);
    return fresh;
  }

 private:
  static constexpr size_t kFirstSweep = 1024;

  std::mutex mutex_;
  std::unordered_multimap<uint64_t, std::weak_ptr<const Atom>> atoms_;
  size_t next_sweep_ = kFirstSweep;
};

SymInt from_atom(Atom atom) {
  static AtomTable table;
  if (atom.range.min == atom.range.max) return atom.range.min;
  return {0, {{1, {table.intern(std::move(atom))}}}};
}

bool atom_before(const AtomPointer& a, const AtomPointer& b) {
  return std::tie(a->kind, a->symbol.name, a->hash) < std::tie(b->kind, b->symbol.name, b->hash);
}

// Highest degree first. Multiplication keeps this order, which long division relies on.
bool monomial_before(const Monomial& a, const Monomial& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, atom_before);
}

// With the offset as a last monomial of degree 0.
std::vector<Monomial> all_monomials(const SymInt& value) {
  std::vector<Monomial> result(value.monomials().begin(), value.monomials().end());
  if (value.offset() != 0) result.push_back({value.offset(), {}});
  return result;
}

int64_t example_of(Atom::Kind kind, int64_t a, int64_t b) {
  switch (kind) {
    case Atom::Kind::kFloorDiv: return b == 0 ? 0 : floor_div(a, b);
    case Atom::Kind::kMod: return b == 0 ? 0 : floor_mod(a, b);
    case Atom::Kind::kMin: return std::min(a, b);
    case Atom::Kind::kMax: return std::max(a, b);
    case Atom::Kind::kEqual: return a == b ? 1 : 0;
    default: return a < b ? 1 : 0;
  }
}

}  // namespace

struct SymInt::Variable {
  explicit Variable(std::vector<Monomial> sorted) : monomials(std::move(sorted)) {
    for (const Monomial& monomial : monomials) {
      Range term_range = point(monomial.coefficient);
      Range term_example = term_range;
      hash = mix(hash, static_cast<uint64_t>(monomial.coefficient));
      for (const AtomPointer& atom : monomial.factors) {
        term_range = term_range * atom->range;
        term_example = term_example * point(atom->example);
        hash = mix(hash, atom->hash);
        stage = std::max(stage, atom->stage);
        depth = std::max(depth, atom->depth);
      }
      range = range + term_range;
      example = example + term_example;
    }
  }

  std::vector<Monomial> monomials;
  Range range = point(0);
  Range example = point(0);  // A range, because range arithmetic saturates.
  uint64_t hash = 0;
  int stage = 0;
  int depth = 0;
};

SymInt::SymInt(const Symbol& symbol)
    : SymInt(from_atom({.symbol = symbol,
                        .range = symbol.range,
                        .example = symbol.example,
                        .stage = symbol.stage,
                        .hash = hash_of(symbol.name)})) {}

SymInt::SymInt(int64_t offset, std::vector<Monomial> monomials) : offset_(offset) {
  for (Monomial& monomial : monomials) std::ranges::sort(monomial.factors, atom_before);
  std::ranges::sort(monomials, monomial_before);
  std::vector<Monomial> merged;
  for (Monomial& monomial : monomials) {
    if (monomial.factors.empty()) {
      offset_ = checked_add(offset_, monomial.coefficient);
    } else if (!merged.empty() && merged.back().factors == monomial.factors) {
      merged.back().coefficient = checked_add(merged.back().coefficient, monomial.coefficient);
    } else {
      merged.push_back(std::move(monomial));
    }
  }
  std::erase_if(merged, [](const Monomial& monomial) { return monomial.coefficient == 0; });
  if (!merged.empty()) variable_ = std::make_shared<const Variable>(std::move(merged));
}

Range SymInt::range() const {
  return variable_ ? variable_->range + point(offset_) : point(offset_);
}
int64_t SymInt::example() const {
  return variable_ ? (variable_->example + point(offset_)).max : offset_;
}
int SymInt::stage() const { return variable_ ? variable_->stage : 0; }
int SymInt::depth() const { return variable_ ? variable_->depth : 0; }

std::span<const Monomial> SymInt::monomials() const {
  return variable_ ? std::span(variable_->monomials) : std::span<const Monomial>();
}

uint64_t SymInt::hash() const {
  return mix(variable_ ? variable_->hash : 0, static_cast<uint64_t>(offset_));
}

bool SymInt::operator==(const SymInt& other) const {
  return offset_ == other.offset_ &&
         (variable_ == other.variable_ || std::ranges::equal(monomials(), other.monomials()));
}

SymInt make_atom(Atom::Kind kind, const SymInt& left, const SymInt& right) {
  const int depth = std::max(left.depth(), right.depth()) + 1;
  if (depth > kMaxPolynomialDepth)
    fail("a size expression nests more than {} deep", kMaxPolynomialDepth);
  return from_atom({.kind = kind,
                    .left = left,
                    .right = right,
                    .range = combine(kind, left.range(), right.range()),
                    .example = example_of(kind, left.example(), right.example()),
                    .stage = std::max(left.stage(), right.stage()),
                    .depth = depth,
                    .hash = mix(mix(static_cast<uint64_t>(kind), left.hash()), right.hash())});
}

SymInt operator+(const SymInt& a, const SymInt& b) {
  if (a.is_constant() && b.is_constant()) return checked_add(a.offset(), b.offset());
  if (a == 0 || b == 0) return a == 0 ? b : a;
  std::vector<Monomial> monomials = all_monomials(a);
  monomials.insert(monomials.end(), b.monomials().begin(), b.monomials().end());
  return {b.offset(), std::move(monomials)};
}

SymInt operator*(const SymInt& a, const SymInt& b) {
  if (a.is_constant() && b.is_constant()) return checked_mul(a.offset(), b.offset());
  if (a == 1 || b == 1) return a == 1 ? b : a;
  const std::vector<Monomial> left = all_monomials(a);
  const std::vector<Monomial> right = all_monomials(b);
  if (left.size() * right.size() > kMaxMonomials) {
    fail("a size expression has more than {} terms", kMaxMonomials);
  }
  std::vector<Monomial> monomials;
  for (const Monomial& x : left) {
    for (const Monomial& y : right) {
      Monomial& both = monomials.emplace_back(x);
      both.coefficient = checked_mul(x.coefficient, y.coefficient);
      both.factors.insert(both.factors.end(), y.factors.begin(), y.factors.end());
      if (both.factors.size() > kMaxDegree)
        fail("a size expression is a product of more than {} sizes", kMaxDegree);
    }
  }
  return {0, std::move(monomials)};
}

std::optional<SymInt> divide_exactly(const SymInt& dividend, const SymInt& divisor) {
  const Monomial lead = all_monomials(divisor).front();
  SymInt quotient;
  for (SymInt rest = dividend; rest != 0;) {
    const Monomial next = all_monomials(rest).front();
    if (floor_mod(next.coefficient, lead.coefficient) != 0 ||
        !std::ranges::includes(next.factors, lead.factors, atom_before)) {
      return std::nullopt;
    }
    Monomial part = {floor_div(next.coefficient, lead.coefficient), {}};
    std::ranges::set_difference(next.factors, lead.factors, std::back_inserter(part.factors),
                                atom_before);
    const SymInt step(0, {part});
    quotient = quotient + step;
    rest = rest - step * divisor;
  }
  return quotient;
}

}  // namespace rushlight
