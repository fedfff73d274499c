#include "compiler/write/registers.h"

#include <stdexcept>

namespace rushlight {
namespace {

using schema::Opcode;

Opcode opcode_of(const Atom& atom) {
  switch (atom.kind) {
    case Atom::Kind::kFloorDiv: return Opcode::FloorDiv;
    case Atom::Kind::kMod: return Opcode::Mod;
    case Atom::Kind::kMin: return Opcode::Min;
    case Atom::Kind::kMax: return Opcode::Max;
    case Atom::Kind::kEqual: return Opcode::Equal;
    case Atom::Kind::kLess: return Opcode::Less;
    case Atom::Kind::kSymbol: break;
  }
  throw std::logic_error("size " + atom.symbol.name + " is used before it is known");
}

SymInt sum_of(std::span<const Monomial> monomials) {
  return {0, {monomials.begin(), monomials.end()}};
}

}  // namespace

uint32_t RegisterFile::of(const SymInt& value) {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  if (value.is_constant()) return known_[value] = fresh(value.value());
  const uint32_t location = compute(value);
  bind(value, location);
  return location;
}

std::vector<uint32_t> RegisterFile::of_all(const Shape& values) {
  std::vector<uint32_t> locations;
  locations.reserve(values.size());
  for (const SymInt& value : values) locations.push_back(of(value));
  return locations;
}

uint32_t RegisterFile::fresh(int64_t initial) {
  initial_.push_back(initial);
  return static_cast<uint32_t>(initial_.size() - 1);
}

void RegisterFile::bind(const SymInt& symbol, uint32_t location) {
  known_[symbol] = location;
  computed_.push_back(symbol);
}

void RegisterFile::leave_region() {
  for (; computed_.size() > regions_.back(); computed_.pop_back()) known_.erase(computed_.back());
  regions_.pop_back();
}

// Splits off one operation, so that the parts are shared with other expressions.
uint32_t RegisterFile::compute(const SymInt& value) {
  const std::span<const Monomial> terms = value.monomials();
  if (value.offset() != 0) return emit(Opcode::Add, sum_of(terms), value.offset());
  if (terms.size() > 1) {
    return emit(Opcode::Add, sum_of(terms.first(terms.size() / 2)),
                sum_of(terms.subspan(terms.size() / 2)));
  }
  const auto& [coefficient, factors] = terms[0];
  if (coefficient != 1) return emit(Opcode::Mul, {0, {{1, factors}}}, coefficient);
  if (factors.size() > 1) {
    return emit(Opcode::Mul, {0, {{1, {factors.begin(), factors.end() - 1}}}},
                {0, {{1, {factors.back()}}}});
  }
  return emit(opcode_of(*factors[0]), factors[0]->left, factors[0]->right);
}

uint32_t RegisterFile::emit(Opcode opcode, const SymInt& left, const SymInt& right) {
  const uint32_t first = of(left);
  const uint32_t second = of(right);
  const uint32_t result = fresh();
  code_.emplace_back(opcode, result, first, second);
  return result;
}

}  // namespace rushlight
