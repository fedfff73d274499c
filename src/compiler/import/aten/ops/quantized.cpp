// The ops of programs that arrive quantized: PT2E's `quantized_decomposed`, torchao's, and the
// product of int8 matrices.
#include <functional>

#include "compiler/import/aten/call.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

constexpr double kFloatEpsilon = 0x1p-23;

// The tensor, shaped so that its scale and zero point broadcast to it.
struct Blocks {
  Value x;
  Value scale;
  Value zero_point;
};

using Arrange = Blocks (*)(const Call& call);

// The parameters are singular in some ops and plural in others.
Value parameter(const Call& call, const std::string& name) {
  const std::string spelled = call.has(name) ? name : name + "s";
  const bool is_given = call.has(spelled) && product(call.tensor(spelled).shape()) != 0;
  return is_given ? call.tensor(spelled, DType::kF32) : full(call.graph(), DType::kF32, {}, 0);
}

Blocks with_parameters(const Call& call, Value x, const Shape& shape) {
  const auto shaped = [&](Value v) {
    return reshape(v, product(v.shape()) == 1 ? Shape() : shape);
  };
  return {x, shaped(parameter(call, "scale")), shaped(parameter(call, "zero_point"))};
}

// Each dimension that has several blocks of more than one element is split in two.
struct BlockGrid {
  BlockGrid(const Shape& shape, const Shape& block) {
    if (block.size() != shape.size()) fail("expected a block size for each dimension");
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      const bool is_whole = block[dim] == shape[dim];
      counts.push_back(is_whole ? 1 : floor_div(shape[dim], block[dim]));
      if (!is_whole) {
        split.push_back(counts.back());
        parameters.push_back(counts.back());
      }
      if (!is_whole && block[dim] == 1) continue;
      inner.push_back(static_cast<int>(split.size()));
      split.push_back(block[dim]);
      parameters.emplace_back(1);
    }
  }

  Shape split;
  Shape parameters;  // `split`, with 1 within a block.
  Shape counts;      // Of blocks along each dimension.
  Dims inner;        // The dimensions of `split` that lie within a block.
};

Blocks in_blocks(const Call& call, const Shape& block) {
  const BlockGrid grid(call.self().shape(), block);
  return with_parameters(call, reshape(call.self(), grid.split), grid.parameters);
}

Shape row_block(Value x, const SymInt& length) {
  return with_size(Shape(x.rank(), 1), x.rank() - 1, length);
}

Blocks per_tensor(const Call& call) { return with_parameters(call, call.self(), {}); }
Blocks per_block(const Call& call) { return in_blocks(call, call.sizes("block_size")); }
Blocks per_token(const Call& call) {
  return in_blocks(call, row_block(call.self(), call.self().size(-1)));
}
Blocks per_group(const Call& call) {
  return in_blocks(call,
                   row_block(call.self(), min(call.size("group_size"), call.self().size(-1))));
}
Blocks per_axis(const Call& call) {
  const Value x = call.self();
  const int axis = call.dim("axis");
  return with_parameters(call, x, with_size(Shape(x.rank(), 1), axis, x.size(axis)));
}

DType dtype_argument(const Call& call, std::string_view name) {
  const auto* dtype = std::get_if<ScalarType>(&call.argument(name).value);
  if (dtype == nullptr) fail("expected a dtype of whole bytes for '{}'", name);
  return dtype->real;
}

Range range_of(DType dtype) {
  if (is_float(dtype) || dtype == DType::kBool || dtype == DType::kI64) {
    fail("expected an integer dtype of at most 32 bits, found {}", name_of(dtype));
  }
  const int64_t count = int64_t{1} << 8 * size_of(dtype);
  return dtype == DType::kU8 ? Range{0, count - 1} : Range{-count / 2, count / 2 - 1};
}

Range limits_of(const Call& call, const std::function<DType()>& dtype) {
  return {call.has("quant_min") ? call.integer("quant_min") : range_of(dtype()).min,
          call.has("quant_max") ? call.integer("quant_max") : range_of(dtype()).max};
}

Value clamped(Value x, const Range& limits) {
  return apply(ScalarOp::kClamp, {x, limits.min, limits.max});
}

Value rounded(Value x) { return apply(ScalarOp::kRound, {x}); }

// uint8 is int8 with the top bit flipped and a zero point 128 higher. The two directions cancel.
BoundExpression flipped(Value x) {
  ExpressionBuilder builder;
  const std::array operands = {builder.cast(builder.input(x), DType::kI8),
                               builder.literal(DType::kI8, Scalar::of_integer(INT8_MIN))};
  return builder.finish(builder.cast(builder.apply(ScalarOp::kXor, DType::kI8, operands),
                                     x.dtype() == DType::kI8 ? DType::kU8 : DType::kI8));
}

Value with_other_sign(Value x) {
  const auto* node = x.made_by(kMap);
  const bool was_flipped = node != nullptr && node->inputs.size() == 1 &&
                           node->inputs[0].dtype() == DType::kI8 && x.dtype() == DType::kU8 &&
                           node->get<Expression>("expression") == flipped(node->inputs[0]).terms;
  return was_flipped ? node->inputs[0] : map(x.graph(), flipped(x), x.shape());
}

// Some of PyTorch's ops add the zero point before they round, which differs only in a tie.
template <Arrange kArrange>
Value quantize_call(Call& call) {
  const auto [blocks, scale, zero_point] = kArrange(call);
  const Value x = cast(blocks, DType::kF32);
  const DType dtype = call.result_dtype();
  const Range limits = limits_of(call, [&] { return dtype; });
  Value result;
  if (size_of(dtype) == 1) {
    const int shift = dtype == DType::kU8 ? 128 : 0;
    result = quantize(x, scale, zero_point - shift).values;
    if (shift != 0) result = with_other_sign(result);
    if (limits != range_of(dtype)) result = clamped(result, limits);
  } else {
    result = cast(clamped(cast(rounded(x * (1 / scale)) + zero_point, DType::kF64), limits), dtype);
  }
  return reshape(result, call.self().shape());
}

template <Arrange kArrange>
Value dequantize_call(Call& call) {
  const auto [x, scale, zero_point] = kArrange(call);
  const Value result = x.dtype() == DType::kI8 ? dequantize({x, scale, zero_point})
                       : x.dtype() == DType::kU8
                           ? dequantize({with_other_sign(x), scale, zero_point - 128})
                           : (cast(x, DType::kF32) - zero_point) * scale;
  return cast(reshape(result, call.self().shape()), call.result_dtype());
}

// The extremes of each block, widened to hold zero.
struct Extremes {
  Extremes(Value x, const Dims& dims)
      : low(minimum(reduce(Combiner::kMin, x, dims), 0)),
        high(maximum(reduce(Combiner::kMax, x, dims), 0)) {}

  Value magnitude() const { return maximum(-low, high); }

  Value low;
  Value high;
};

Values chosen(const Call& call, Value scale, Value zero_point, const Shape& shape) {
  return {cast(reshape(scale, shape), call.result_dtype(0)),
          cast(reshape(expand(zero_point, scale.shape()), shape), call.result_dtype(1))};
}

Values choose_steps(const Call& call, const Extremes& x, const Range& limits, double floor,
                    std::string_view mapping, const Shape& shape) {
  const auto steps = static_cast<double>(limits.max - limits.min);
  if (mapping == "ASYMMETRIC") {
    const Value scale = maximum((x.high - x.low) / steps, floor);
    return chosen(call, scale, clamped(limits.min - rounded(x.low / scale), limits), shape);
  }
  const Value scale = mapping == "SYMMETRIC" ? x.magnitude() / (steps / 2)
                                             : maximum(x.low / limits.min, x.high / limits.max);
  const Value middle = full(call.graph(), DType::kF32, {}, (limits.max + limits.min + 1) / 2);
  return chosen(call, maximum(scale, floor), middle, shape);
}

Values choose_for_tensor(const Call& call, std::string_view mapping) {
  const Value x = cast(call.self(), DType::kF32);
  const Range limits = {call.integer("quant_min"), call.integer("quant_max")};
  Values results =
      choose_steps(call, {x, row_major(x.rank())}, limits, call.real("eps"), mapping, {1});
  if (mapping == "SYMMETRIC") {  // Whatever the limits, this op's zero point is 0 or 128.
    const bool is_unsigned = dtype_argument(call, "dtype") == DType::kU8;
    results[1] = full(call.graph(), results[1].dtype(), {1}, is_unsigned ? 128 : 0);
  }
  return results;
}

Values choose_for_blocks(Call& call) {
  const Value x = call.self();
  const BlockGrid grid(x.shape(), call.sizes("block_size"));
  Shape shape = grid.counts;
  if (!call.flag("keepdim")) {
    const Shape block = call.sizes("block_size");
    shape.clear();
    for (int dim = 0; dim < x.rank(); ++dim) {
      if (block[dim] == 1 || block[dim] != x.size(dim)) shape.push_back(grid.counts[dim]);
    }
  }
  const double smallest_normal = x.dtype() == DType::kF16 ? 0x1p-14 : 0x1p-126;
  return choose_steps(call, {reshape(x, grid.split), grid.inner},
                      limits_of(call, [&] { return dtype_argument(call, "target_dtype"); }),
                      call.has("eps") ? call.real("eps") : smallest_normal,
                      call.text("mapping_type"), shape);
}

Values choose_for_tokens(Call& call) {
  const Extremes x(call.self(), {call.self().rank() - 1});
  return choose_steps(call, x, range_of(DType::kI8), kFloatEpsilon, "ASYMMETRIC", x.low.shape());
}

Values choose_symmetric_for_tokens(Call& call) {
  const Value scale =
      maximum(Extremes(call.self(), {call.self().rank() - 1}).magnitude(), 1e-5) / 127;
  return chosen(call, scale, full(call.graph(), DType::kF32, {}, 0), scale.shape());
}

// Whether x looks like a weight, on which some constant steps may remain to be done.
bool starts_from_constant(Value x) {
  while (x.node() != nullptr && !x.node()->inputs.empty()) x = x.node()->inputs[0];
  return constant_of(x) != nullptr;
}

// A product with a weight is written with dequantized operands, which is how the passes find an
// integer layer.
Value integer_product(Call& call) {
  const Value b = call.tensor("mat2");
  const bool is_unsigned = call.self().dtype() == DType::kU8;
  const Value a = is_unsigned ? with_other_sign(call.self()) : call.self();
  if (a.dtype() != DType::kI8 || b.dtype() != DType::kI8 || a.rank() != 2 || b.rank() != 2)
    fail("expected a matrix of int8 or uint8, and one of int8");
  const SymInt& depth = b.size(0);
  call.require(equal(a.size(1), depth), "expected {} columns, found {}", {depth, a.size(1)});
  const Value sum =
      starts_from_constant(b)
          ? byte_matmul_in_floats(a, b, [](Value x) { return dequantize(x, Affine()); })
          : byte_matmul(a, b);
  // Each uint8 is 128 more than the int8 that stands in for it.
  return is_unsigned ? sum + reduce(Combiner::kSum, cast(b, DType::kI32), {0}) * 128 : sum;
}

}  // namespace

OpRows quantized_ops() {
  return {
      {"_int_mm(self, mat2)", integer_product},
      {"quantized_decomposed::quantize_per_tensor.default "
       "quantized_decomposed::quantize_per_tensor.tensor"
       "(input, scale, zero_point, quant_min, quant_max, dtype)",
       quantize_call<per_tensor>},
      {"quantized_decomposed::dequantize_per_tensor.default "
       "quantized_decomposed::dequantize_per_tensor.tensor"
       "(input, scale, zero_point, quant_min, quant_max, dtype, out_dtype=None)",
       dequantize_call<per_tensor>},
      {"quantized_decomposed::quantize_per_channel.default"
       "(input, scales, zero_points, axis, quant_min, quant_max, dtype)",
       quantize_call<per_axis>},
      {"quantized_decomposed::dequantize_per_channel.default"
       "(input, scales, zero_points, axis, quant_min, quant_max, dtype, out_dtype=None)",
       dequantize_call<per_axis>},
      {"quantized_decomposed::quantize_per_token.default"
       "(input, scales, zero_points, quant_min, quant_max, dtype)",
       quantize_call<per_token>},
      {"quantized_decomposed::dequantize_per_token.default"
       "(input, scales, zero_points, quant_min, quant_max, dtype, output_dtype=None)",
       dequantize_call<per_token>},
      {"quantized_decomposed::quantize_per_channel_group.default"
       "(input, scales, zero_points, quant_min, quant_max, dtype, group_size=128)",
       quantize_call<per_group>},
      {"quantized_decomposed::dequantize_per_channel_group.default"
       "(input, scales, zero_points, quant_min, quant_max, dtype, group_size=128, "
       "output_dtype=None)",
       dequantize_call<per_group>},
      {"quantized_decomposed::choose_qparams.tensor(input, quant_min, quant_max, eps, dtype)",
       [](Call& c) { return choose_for_tensor(c, "ASYMMETRIC"); }},
      {"quantized_decomposed::choose_qparams_symmetric.tensor"
       "(input, quant_min, quant_max, eps, dtype)",
       [](Call& c) { return choose_for_tensor(c, "SYMMETRIC"); }},
      {"quantized_decomposed::choose_qparams_per_token.default(input, dtype)",
       choose_symmetric_for_tokens},
      {"quantized_decomposed::choose_qparams_per_token_asymmetric.default "
       "quantized_decomposed::_choose_qparams_per_token_asymmetric_impl.default(input, dtype)",
       choose_for_tokens},
      {"torchao::quantize_affine.default"
       "(input, block_size, scale, zero_point, output_dtype, quant_min=None, quant_max=None)",
       quantize_call<per_block>},
      {"torchao::dequantize_affine.default(input, block_size, scale, zero_point, input_dtype, "
       "quant_min=None, quant_max=None, output_dtype=None)",
       dequantize_call<per_block>},
      {"torchao::choose_qparams_affine.default(input, mapping_type, block_size, target_dtype, "
       "quant_min=None, quant_max=None, eps=None, scale_dtype=None, zero_point_dtype=None, "
       "keepdim=False)",
       choose_for_blocks},
  };
}

}  // namespace rushlight::aten
