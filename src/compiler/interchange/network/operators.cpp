#include "compiler/interchange/network/operators.h"

#include <algorithm>

#include "compiler/ops/assembly.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/reductions.h"
#include "compiler/passes/match.h"
#include "support/error.h"

namespace rushlight::network {
namespace {

using MaybeFusedOp = std::optional<FusedOp>;

Input constant_input(const ConstantPtr& value) {
  return {{}, {{value->dtype(), {value->shape().begin(), value->shape().end()}}, {}, value}};
}

FusedOp unary_op(Op op, Value x) { return {std::move(op), nullptr, {input_of(x)}}; }

bool is_fixed(const WindowParams& params) {
  return is_static(params.strides) && is_static(params.dilations) &&
         is_static(params.pads_before) && is_static(params.pads_after);
}

MaybeFusedOp describe_layer(const Node& node) {
  const Values& in = node.inputs;
  const bool is_integer = node.is(kIntegerConv) || node.is(kIntegerLinear);
  const bool is_conv = node.is(kConv) || node.is(kIntegerConv) || node.is(kTransposedConv);
  FusedOp fused = {{node.is(kTransposedConv) ? Kind::kTransposedConv
                    : is_conv                ? Kind::kConv
                                             : Kind::kLinear},
                   nullptr,
                   {input_of(in[0]), input_of(in[kWeight]), input_of(in[kBias])}};
  if (fused.inputs[kWeight].value || fused.inputs[kBias].value) return std::nullopt;
  Tensor& weight = fused.inputs[kWeight].tensor;
  if (is_conv) {
    fused.op.params = window_params(node);
    fused.op.window = part_of(in[kWeight].shape(), 2, in[kWeight].rank());
    fused.op.groups = node.integer("groups");
    if (in[0].rank() != 4 || !is_fixed(fused.op.params)) return std::nullopt;
  }
  if (node.op->inputs_before_epilogue > kScales) {
    weight.scales = constant_of(in[kScales]);
    weight.group_size =
        is_conv ? product(part_of(in[kWeight].shape(), 1, 4)).value() : node.integer("group_size");
  }
  if (!is_integer) return fused;
  fused.inputs[0].tensor.qparams = uniform_affine(in[kInputScale], in[kInputScale + 1]);
  if (fused.inputs[0].tensor.qparams) return fused;
  const Node* conversion = in[0].made_by(kQuantize);
  if (conversion == nullptr) return std::nullopt;
  fused.inputs[0] = input_of(conversion->inputs[0]);
  fused.op.quantizes_input = true;
  return fused;
}

MaybeFusedOp describe_pool(const Node& node) {
  const Value x = node.inputs[0];
  const bool is_max = node.get<Combiner>("combiner") == Combiner::kMax;
  Op op = {.kind = is_max ? Kind::kMaxPool : Kind::kAveragePool,
           .params = window_params(node),
           .window = node.get<Shape>("window")};
  if (x.rank() != 4 || !is_fixed(op.params) || !is_static(op.window) ||
      node.integer("divisor") != 0 || (node.is(kIntegerPool) && !is_max)) {
    return std::nullopt;
  }
  op.counts_padding = !is_max && node.integer("counts_padding") != 0 &&
                      joined(op.params.pads_before, op.params.pads_after) != Shape(4, 0);
  for (int axis = 0; axis < 2 && node.integer("ceil_mode") != 0; ++axis) {
    const SymInt reach = (node.outputs[0].size(axis + 2) - 1) * op.params.strides[axis] +
                         (op.window[axis] - 1) * op.params.dilations[axis] + 1;
    const SymInt after = max(reach - op.params.pads_before[axis] - x.size(axis + 2), 0);
    if (!after.is_constant() || op.counts_padding) return std::nullopt;
    op.params.pads_after[axis] = after;
  }
  return unary_op(op, x);
}

MaybeFusedOp describe_map(const Node& node) {
  if (const auto bounds = clamp_of(node))
    return unary_op({.low = bounds->first, .high = bounds->second}, node.inputs[0]);
  const ScalarOp function = node.get<Expression>("expression").back().op;
  const std::vector<Leaf> leaves = operands_of(&node, function);
  if (leaves.empty() || node.outputs[0].dtype() != DType::kF32) return std::nullopt;
  FusedOp fused = {{Kind::kElementwise, function}};
  for (const Leaf& leaf : leaves) {
    if (leaf.tensor && leaf.tensor.dtype() != DType::kF32) return std::nullopt;
    fused.inputs.push_back(
        leaf.tensor
            ? input_of(leaf.tensor, true)
            : constant_input(reshaped(scalar_constant(DType::kF32, Scalar::of_real(*leaf.literal)),
                                      std::vector<int64_t>(node.outputs[0].rank(), 1))));
  }
  return fused;
}

std::optional<double> fill_value_of(Value part) {
  const ConstantPtr known = constant_of(unexpanded(part));
  const std::optional<Scalar> value = known != nullptr ? uniform_value(*known) : std::nullopt;
  if (!value) return std::nullopt;
  return convert(*value, part.dtype(), DType::kF64).real();
}

// A concatenation of one tensor between runs of one number.
MaybeFusedOp describe_padding(const Node& node) {
  const int dim = node.dim();
  const Shape zeros(node.outputs[0].rank());
  Op op = {.kind = Kind::kPad, .starts = zeros, .sizes = zeros};
  Value x;
  std::optional<double> filler;
  for (const Value part : node.inputs) {
    const std::optional<double> number = fill_value_of(part);
    if (!number && !x) {
      x = part;
      continue;
    }
    if (!number || filler.value_or(*number) != *number || !part.size(dim).is_constant())
      return std::nullopt;
    filler = number;
    SymInt& amount = (x ? op.sizes : op.starts)[dim];
    amount = amount + part.size(dim);
  }
  if (!x || !filler) return std::nullopt;
  op.number = *filler;
  return unary_op(op, x);
}

MaybeFusedOp describe_data_movement(const Node& node) {
  const Value x = node.inputs[0];
  const Shape& shape = node.outputs[0].shape();
  if (node.is(kPermute)) return unary_op({.kind = Kind::kTranspose, .dims = node.dims("order")}, x);
  if (node.is(kReshape)) return unary_op({.kind = Kind::kReshape, .sizes = shape}, x);
  if (node.is(kSlice) && node.get<SymInt>("step") == 1) {
    const Shape starts = with_size(Shape(x.rank()), node.dim(), node.get<SymInt>("start"));
    return unary_op({.kind = Kind::kSlice, .starts = starts, .sizes = shape}, x);
  }
  if (!node.is(kConcat)) return std::nullopt;
  if (MaybeFusedOp padding = describe_padding(node)) return padding;
  FusedOp fused = {{.kind = Kind::kConcat, .dims = {node.dim()}}};
  for (const Value part : node.inputs) fused.inputs.push_back(input_of(part));
  return fused;
}

}  // namespace

std::optional<FusedOp> describe(const Node& node) {
  if (node.inputs.empty() || node.outputs.size() != 1) return std::nullopt;
  const Value x = node.inputs[0];
  if (node.op->inputs_before_epilogue > 0) return describe_layer(node);
  if (node.is(kPool) || node.is(kIntegerPool)) return describe_pool(node);
  if (node.is(kMap)) return describe_map(node);
  if (node.is(kMatmul))
    return FusedOp{{Kind::kMatmul}, nullptr, {input_of(x), input_of(node.inputs[1])}};
  if (node.is(kSoftmax) && node.integer("log") == 0) return unary_op({Kind::kSoftmax}, x);
  if (node.is(kReduce) && node.get<Combiner>("combiner") == Combiner::kMean)
    return unary_op({.kind = Kind::kMean, .dims = node.dims("dims")}, x);
  if (node.is(kQuantize) || node.is(kDequantize)) {
    if (!uniform_affine(node)) return std::nullopt;
    FusedOp fused = unary_op({Kind::kConvert}, x);
    if (node.is(kDequantize)) fused.inputs[0].tensor.qparams = uniform_affine(node);
    return fused;
  }
  return describe_data_movement(node);
}

Input input_of(Value x, bool may_broadcast) {
  if (may_broadcast) x = unexpanded(x);
  const ConstantPtr known = constant_of(x);
  if (known == nullptr) return {x, {x.type()}};
  return constant_input(may_broadcast ? without_broadcast(known) : known);
}

std::optional<std::pair<float, float>> clamp_of(const Node& node) {
  using enum ScalarOp;
  if (!node.is(kMap) || node.inputs.size() != 1 || node.outputs[0].dtype() != DType::kF32)
    return std::nullopt;
  std::optional<double> low = -HUGE_VAL;
  std::optional<double> high = HUGE_VAL;
  const ScalarOp function = node.get<Expression>("expression").back().op;
  const std::vector<Leaf> leaves = operands_of(&node, function);
  if (leaves.empty() || !leaves[0].tensor) return std::nullopt;
  switch (function) {
    case kRelu: low = 0; break;
    case kMaximum: low = leaves[1].literal; break;
    case kMinimum: high = leaves[1].literal; break;
    case kClamp: std::tie(low, high) = std::pair(leaves[1].literal, leaves[2].literal); break;
    default: return std::nullopt;
  }
  if (!low || !high || !(*low < *high)) return std::nullopt;
  return std::pair(static_cast<float>(*low), static_cast<float>(*high));
}

bool keeps_qparams(const Node& node) {
  return node.op->view != nullptr || node.is(kConcat) ||
         (node.is(kIntegerPool) && node.get<Combiner>("combiner") == Combiner::kMax);
}

bool quantize_constant(Tensor& tensor) {
  if (tensor.type.dtype != DType::kF32 || tensor.value->byte_count() == 0) return false;
  const std::vector<float> elements = elements_of<float>(*tensor.value);
  if (!std::ranges::all_of(elements, [](float x) { return std::isfinite(x); })) return false;
  const auto [low, high] = std::ranges::minmax(elements);
  const Affine qparams = low == 0 && high == 0 ? Affine{0x1p-8F, 0} : affine_spanning(low, high);
  std::vector<int8_t> values(elements.size());
  std::ranges::transform(elements, values.begin(), [&](float x) {
    return quantized(x, 1 / qparams.scale, qparams.zero_point);
  });
  tensor.value = reshaped(vector_constant<int8_t>(DType::kI8, values), tensor.value->shape());
  tensor.type.dtype = DType::kI8;
  tensor.qparams = qparams;
  return true;
}

std::string name_of_operation(const Node& node) {
  if (node.op->inputs_before_epilogue > 0)
    return fmt::format("{} by weights that vary", node.op->name);
  if (node.is(kPool) || node.is(kSlice)) return fmt::format("this kind of {}", node.op->name);
  if (!node.is(kMap)) return std::string(node.op->name);
  const Value typed = node.inputs.empty() ? node.outputs[0] : node.inputs.back();
  return fmt::format("{} on {}", info_of(node.get<Expression>("expression").back().op).name,
                     name_of(typed.dtype()));
}

}  // namespace rushlight::network
