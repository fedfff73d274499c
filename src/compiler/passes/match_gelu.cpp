#include "compiler/passes/match_gelu.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "compiler/ops/elementwise.h"
#include "compiler/passes/match.h"

namespace rushlight {
namespace {

// Lowest power first.
using Cubic = std::array<double, 4>;

// The operands of a product. A quotient by a literal counts as one.
std::vector<Leaf> factors_of(const Node* node) {
  const auto [dividend, divisor] = with_literal(node, ScalarOp::kDiv);
  if (dividend) return {{dividend}, {{}, 1 / divisor}};
  return operands_of(node, ScalarOp::kMul);
}

// `leaf` as a polynomial in x, if it is one within `depth` sums and products.
std::optional<Cubic> cubic_in(Value x, const Leaf& leaf, int depth) {  // NOLINT(misc-no-recursion)
  if (leaf.literal) return Cubic{*leaf.literal};
  if (leaf.tensor == x) return Cubic{0, 1};
  const std::vector<Leaf> terms = operands_of(leaf.tensor, ScalarOp::kAdd);
  const std::vector<Leaf> operands = terms.empty() ? factors_of(leaf.tensor.node()) : terms;
  if (operands.empty() || depth == 0) return std::nullopt;
  const std::optional<Cubic> a = cubic_in(x, operands[0], depth - 1);
  const std::optional<Cubic> b = a ? cubic_in(x, operands[1], depth - 1) : std::nullopt;
  if (!a || !b) return std::nullopt;
  Cubic result = {};
  for (size_t i = 0; i < result.size(); ++i) {
    if (!terms.empty()) result[i] = (*a)[i] + (*b)[i];
    for (size_t j = 0; terms.empty() && j < result.size(); ++j) {
      const double product = (*a)[i] * (*b)[j];
      if (product == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += product;
    }
  }
  return result;
}

// Whether `value` is that polynomial in x, but for the rounding of its literals to float32.
bool is_cubic(Value value, Value x, const Cubic& wanted) {
  constexpr int kMaxOperations = 6;
  const std::optional<Cubic> found = value ? cubic_in(x, {value}, kMaxOperations) : std::nullopt;
  return found && std::ranges::equal(*found, wanted, [](double a, double b) {
           return std::abs(a - b) <= 0x1p-22 * b;
         });
}

// The GELU that x / 2 times `gate` is.
Value gelu_with(Value x, Value gate) {
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Value curve = with_literal(gate, ScalarOp::kAdd).when(1);
  if (is_cubic(unary_operand(curve, ScalarOp::kErf), x, {0, 1 / std::numbers::sqrt2}))
    return apply(ScalarOp::kGelu, {x});
  if (is_cubic(unary_operand(curve, ScalarOp::kTanh), x, {0, kSlope, 0, kSlope * 0.044715}))
    return apply(ScalarOp::kGeluTanh, {x});
  return {};
}

}  // namespace

Value match_gelu(const Node& node) {
  // The three factors are x, the gate and a half, so one operand is a product of two of them.
  const std::vector<Leaf> outer = factors_of(&node);
  for (size_t i = 0; i < outer.size(); ++i) {
    if (!outer[i].tensor || outer[i].tensor.dtype() != DType::kF32) continue;
    std::vector<Leaf> factors = factors_of(outer[i].tensor.node());
    factors.push_back(outer[1 - i]);
    const size_t halves = std::erase_if(factors, [](const Leaf& f) { return f.literal == 0.5; });
    if (halves != 1 || factors.size() != 2 || !factors[0].tensor || !factors[1].tensor) continue;
    if (const Value found = gelu_with(factors[0].tensor, factors[1].tensor)) return found;
    if (const Value found = gelu_with(factors[1].tensor, factors[0].tensor)) return found;
  }
  return {};
}

}  // namespace rushlight
