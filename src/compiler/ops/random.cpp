#include "compiler/ops/random.h"

#include <cmath>
#include <numbers>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/kernel_op.h"
#include "format/split_mix.h"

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

// Output number `position` of SplitMix64 from `seed`.
Value split_mix_output(const Operand& seed, Value position) {
  const auto stir = [](Value x, int shift) {
    return apply(ScalarOp::kXor, {x, high_bits(x, 64 - shift)});
  };
  Graph& graph = position.graph();
  Value x = (position + 1) * word(graph, split_mix::kIncrement) + seed;
  x = stir(x, 30) * word(graph, split_mix::kFirstFactor);
  x = stir(x, 27) * word(graph, split_mix::kSecondFactor);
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

Value uniform_from(Value bits, DType dtype) {
  const int count = significant_bits(dtype);
  return cast(high_bits(bits, count), compute_dtype(dtype)) * std::ldexp(1.0, -count);
}

Value exponential_from(Value uniform) {
  const double half_step = std::ldexp(0.5, -significant_bits(uniform.dtype()));
  return -apply(ScalarOp::kLog1p, {-maximum(uniform, half_step)});
}

// The Box-Muller transform.
Value normal_from(Value first, Value second) {
  const Value radius = sqrt(2 * exponential_from(first));
  return radius * apply(ScalarOp::kCos, {second * (2 * std::numbers::pi)});
}

Type infer_random(const NodeOp::Random& op, Inference& rules) {
  rules.expect((op.second_seed != nullptr) == (op.distribution == Distribution::kNormal),
               "a second seed for a normal distribution alone");
  for (const Value seed : op.read.node().inputs)
    rules.expect(seed.type() == Type{DType::kI64, {}}, "int64 seeds of rank 0");
  return {op.distribution == Distribution::kBits ? DType::kI64 : DType::kF32, {op.length}};
}

Value random_by_maps(const Node& node) {
  const NodeOp::Random op{node};
  const auto bits = [&](Value seed) {
    return split_mix_output(seed, iota(seed.graph(), op.length));
  };
  if (op.distribution == Distribution::kBits) return bits(op.seed);
  const Value uniform = uniform_from(bits(op.seed), DType::kF32);
  if (op.distribution == Distribution::kUniform) return uniform;
  return normal_from(uniform, uniform_from(bits(*op.second_seed), DType::kF32));
}

Value draw(Graph& graph, Distribution distribution, const Shape& shape) {
  // Hashing the count puts each draw at an unrelated place in the generator's cycle of 2^64.
  Values seeds(distribution == Distribution::kNormal ? 2 : 1);
  for (Value& seed : seeds) seed = split_mix_output(0, graph.add(kSeed, {}));
  return reshape(
      graph.add(kRandom, seeds, {SymInt(static_cast<int64_t>(distribution)), product(shape)}),
      shape);
}

}  // namespace

const OpDef kRandom = kernel_op<NodeOp::Random, infer_random>("random", random_by_maps);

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
  return draw(graph, Distribution::kBits, shape);
}

Value random_uniform(Graph& graph, DType dtype, const Shape& shape) {
  return dtype == DType::kF32 ? draw(graph, Distribution::kUniform, shape)
                              : uniform_from(random_bits(graph, shape), dtype);
}

Value random_exponential(Graph& graph, DType dtype, const Shape& shape) {
  return exponential_from(random_uniform(graph, compute_dtype(dtype), shape));
}

Value random_normal(Graph& graph, DType dtype, const Shape& shape) {
  if (compute_dtype(dtype) == DType::kF32) return draw(graph, Distribution::kNormal, shape);
  const Value first = random_uniform(graph, dtype, shape);
  return normal_from(first, random_uniform(graph, dtype, shape));
}

}  // namespace rushlight
