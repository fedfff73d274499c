#include "compiler/ops/random.h"

#include <cmath>
#include <numbers>

#include "compiler/ops/elementwise.h"

namespace rushlight {
namespace {

// A tensor, since the arithmetic on a SymInt must not overflow.
Value word(Graph& graph, uint64_t bits) {
  return constant(graph,
                  scalar_constant(DType::kI64, Scalar::of_integer(static_cast<int64_t>(bits))));
}

Value high_bits(Value x, int count) {
  return apply(ScalarOp::kShiftRight, {x, 64 - count}) & ((int64_t{1} << count) - 1);
}

// Output number `position` of SplitMix64 (Steele, Lea and Flood, 2014) from `seed`.
Value split_mix(const Operand& seed, Value position) {
  const auto stir = [](Value x, int shift) {
    return apply(ScalarOp::kXor, {x, high_bits(x, 64 - shift)});
  };
  Graph& graph = position.graph();
  Value x = (position + 1) * word(graph, 0x9E3779B97F4A7C15) + seed;
  x = stir(x, 30) * word(graph, 0xBF58476D1CE4E5B9);
  x = stir(x, 27) * word(graph, 0x94D049BB133111EB);
  return stir(x, 31);
}

int significant_bits(DType dtype) {
  switch (dtype) {
    case DType::kBF16: return 8;
    case DType::kF16: return 11;
    case DType::kF64: return 53;
    default: return 24;
  }
}

}  // namespace

const OpDef kSeed = {
    .name = "seed",
    .infer =
        [](const Node&, Inference& rules) {
          rules.expect_inputs(0, 0);
          return std::vector<Type>{{DType::kI64, {}}};
        },
    .is_random = true,
};

Value random_bits(Graph& graph, const Shape& shape) {
  // Hashing the count puts each draw at an unrelated place in the generator's cycle of 2^64.
  const Value start = split_mix(0, graph.add(kSeed, {}));
  return split_mix(start, reshape(iota(graph, product(shape)), shape));
}

Value random_uniform(Graph& graph, DType dtype, const Shape& shape) {
  const int bits = significant_bits(dtype);
  return cast(high_bits(random_bits(graph, shape), bits), compute_dtype(dtype)) *
         std::ldexp(1.0, -bits);
}

Value random_exponential(Graph& graph, DType dtype, const Shape& shape) {
  const DType computed = compute_dtype(dtype);
  const double half_step = std::ldexp(0.5, -significant_bits(computed));
  return -apply(ScalarOp::kLog1p, {-maximum(random_uniform(graph, computed, shape), half_step)});
}

// The Box-Muller transform.
Value random_normal(Graph& graph, DType dtype, const Shape& shape) {
  const Value radius = sqrt(2 * random_exponential(graph, dtype, shape));
  const Value angle = random_uniform(graph, compute_dtype(dtype), shape) * (2 * std::numbers::pi);
  return radius * apply(ScalarOp::kCos, {angle});
}

}  // namespace rushlight
