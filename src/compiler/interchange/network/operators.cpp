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

using MaybeUnit = std::optional<Unit>;

Source constant_source(const ConstantPtr& value) {
  return {{}, {{value->dtype(), {value->shape().begin(), value->shape().end()}}, {}, value}};
}

Unit unit_of(Op op, Value x) { return {std::move(op), nullptr, {source_of(x)}}; }

bool is_fixed(const WindowSteps& steps) {
  return is_static(steps.strides) && is_static(steps.dilations) && is_static(steps.pads_before) &&
         is_static(steps.pads_after);
}

MaybeUnit describe_layer(const Node& node) {
  const Values& in = node.inputs;
  const bool is_integer = node.is(kIntegerConv) || node.is(kIntegerLinear);
  const bool is_conv = node.is(kConv) || node.is(kIntegerConv) || node.is(kTransposedConv);
  Unit unit = {{node.is(kTransposedConv) ? Kind::kTransposedConv
                : is_conv                ? Kind::kConv
                                         : Kind::kLinear},
               nullptr,
               {source_of(in[0]), source_of(in[kWeight]), source_of(in[kBias])}};
  if (unit.inputs[kWeight].value || unit.inputs[kBias].value) return std::nullopt;
  Tensor& weight = unit.inputs[kWeight].tensor;
  if (is_conv) {
    unit.op.steps = window_steps(node);
    unit.op.window = part_of(in[kWeight].shape(), 2, in[kWeight].rank());
    unit.op.groups = node.integer("groups");
    if (in[0].rank() != 4 || !is_fixed(unit.op.steps)) return std::nullopt;
  }
  if (node.op->own_inputs > kScales) {
    weight.scales = constant_of(in[kScales]);
    weight.group_size =
        is_conv ? product(part_of(in[kWeight].shape(), 1, 4)).value() : node.integer("group_size");
  }
  if (!is_integer) return unit;
  unit.inputs[0].tensor.steps = uniform_affine(in[kInputScale], in[kInputScale + 1]);
  if (unit.inputs[0].tensor.steps) return unit;
  const Node* conversion = in[0].made_by(kQuantize);
  if (conversion == nullptr) return std::nullopt;
  unit.inputs[0] = source_of(conversion->inputs[0]);
  unit.op.quantizes_input = true;
  return unit;
}

MaybeUnit describe_pool(const Node& node) {
  const Value x = node.inputs[0];
  const bool is_max = node.get<Combiner>("combiner") == Combiner::kMax;
  Op op = {.kind = is_max ? Kind::kMaxPool : Kind::kAveragePool,
           .steps = window_steps(node),
           .window = node.get<Shape>("window")};
  if (x.rank() != 4 || !is_fixed(op.steps) || !is_static(op.window) ||
      node.integer("divisor") != 0 || (node.is(kIntegerPool) && !is_max)) {
    return std::nullopt;
  }
  op.counts_padding = !is_max && node.integer("counts_padding") != 0 &&
                      joined(op.steps.pads_before, op.steps.pads_after) != Shape(4, 0);
  for (int axis = 0; axis < 2 && node.integer("ceil_mode") != 0; ++axis) {
    const SymInt reach = (node.outputs[0].size(axis + 2) - 1) * op.steps.strides[axis] +
                         (op.window[axis] - 1) * op.steps.dilations[axis] + 1;
    const SymInt after = max(reach - op.steps.pads_before[axis] - x.size(axis + 2), 0);
    if (!after.is_constant() || op.counts_padding) return std::nullopt;
    op.steps.pads_after[axis] = after;
  }
  return unit_of(op, x);
}

MaybeUnit describe_map(const Node& node) {
  if (const auto bounds = clamp_of(node))
    return unit_of({.low = bounds->first, .high = bounds->second}, node.inputs[0]);
  const ScalarOp function = node.get<Expression>("expression").back().op;
  const std::vector<Leaf> leaves = operands_of(&node, function);
  if (leaves.empty() || node.outputs[0].dtype() != DType::kF32) return std::nullopt;
  Unit unit = {{Kind::kElementwise, function}};
  for (const Leaf& leaf : leaves) {
    if (leaf.tensor && leaf.tensor.dtype() != DType::kF32) return std::nullopt;
    unit.inputs.push_back(
        leaf.tensor
            ? source_of(leaf.tensor, true)
            : constant_source(reshaped(scalar_constant(DType::kF32, Scalar::of_real(*leaf.literal)),
                                       std::vector<int64_t>(node.outputs[0].rank(), 1))));
  }
  return unit;
}

std::optional<double> filler_of(Value part) {
  const ConstantPtr known = constant_of(unexpanded(part));
  const std::optional<Scalar> value = known != nullptr ? uniform_value(*known) : std::nullopt;
  if (!value) return std::nullopt;
  return convert(*value, part.dtype(), DType::kF64).real();
}

// A concatenation of one tensor between runs of one number.
MaybeUnit describe_padding(const Node& node) {
  const int dim = node.dim();
  const Shape zeros(node.outputs[0].rank());
  Op op = {.kind = Kind::kPad, .starts = zeros, .sizes = zeros};
  Value x;
  std::optional<double> filler;
  for (const Value part : node.inputs) {
    const std::optional<double> number = filler_of(part);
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
  return unit_of(op, x);
}

MaybeUnit describe_move(const Node& node) {
  const Value x = node.inputs[0];
  const Shape& shape = node.outputs[0].shape();
  if (node.is(kPermute)) return unit_of({.kind = Kind::kTranspose, .dims = node.dims("order")}, x);
  if (node.is(kReshape)) return unit_of({.kind = Kind::kReshape, .sizes = shape}, x);
  if (node.is(kSlice) && node.get<SymInt>("step") == 1) {
    const Shape starts = with_size(Shape(x.rank()), node.dim(), node.get<SymInt>("start"));
    return unit_of({.kind = Kind::kSlice, .starts = starts, .sizes = shape}, x);
  }
  if (!node.is(kConcat)) return std::nullopt;
  if (MaybeUnit padding = describe_padding(node)) return padding;
  Unit unit = {{.kind = Kind::kConcat, .dims = {node.dim()}}};
  for (const Value part : node.inputs) unit.inputs.push_back(source_of(part));
  return unit;
}

}  // namespace

std::optional<Unit> describe(const Node& node) {
  if (node.inputs.empty() || node.outputs.size() != 1) return std::nullopt;
  const Value x = node.inputs[0];
  if (node.op->own_inputs > 0) return describe_layer(node);
  if (node.is(kPool) || node.is(kIntegerPool)) return describe_pool(node);
  if (node.is(kMap)) return describe_map(node);
  if (node.is(kMatmul))
    return Unit{{Kind::kMatmul}, nullptr, {source_of(x), source_of(node.inputs[1])}};
  if (node.is(kSoftmax) && node.integer("log") == 0) return unit_of({Kind::kSoftmax}, x);
  if (node.is(kReduce) && node.get<Combiner>("combiner") == Combiner::kMean)
    return unit_of({.kind = Kind::kMean, .dims = node.dims("dims")}, x);
  if (node.is(kQuantize) || node.is(kDequantize)) {
    if (!uniform_affine(node)) return std::nullopt;
    Unit unit = unit_of({Kind::kConvert}, x);
    if (node.is(kDequantize)) unit.inputs[0].tensor.steps = uniform_affine(node);
    return unit;
  }
  return describe_move(node);
}

Source source_of(Value x, bool may_broadcast) {
  if (may_broadcast) x = unexpanded(x);
  const ConstantPtr known = constant_of(x);
  if (known == nullptr) return {x, {x.type()}};
  return constant_source(may_broadcast ? without_broadcast(known) : known);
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

bool keeps_steps(const Node& node) {
  return node.op->view != nullptr || node.is(kConcat) ||
         (node.is(kIntegerPool) && node.get<Combiner>("combiner") == Combiner::kMax);
}

bool quantize_constant(Tensor& tensor) {
  if (tensor.type.dtype != DType::kF32 || tensor.value->byte_count() == 0) return false;
  const std::vector<float> elements = elements_of<float>(*tensor.value);
  if (!std::ranges::all_of(elements, [](float x) { return std::isfinite(x); })) return false;
  const auto [low, high] = std::ranges::minmax(elements);
  const Affine steps = low == 0 && high == 0 ? Affine{0x1p-8F, 0} : affine_spanning(low, high);
  std::vector<int8_t> values(elements.size());
  std::ranges::transform(elements, values.begin(),
                         [&](float x) { return quantized(x, 1 / steps.scale, steps.zero_point); });
  tensor.value = reshaped(vector_constant<int8_t>(DType::kI8, values), tensor.value->shape());
  tensor.type.dtype = DType::kI8;
  tensor.steps = steps;
  return true;
}

std::string name_of_work(const Node& node) {
  if (node.op->own_inputs > 0) return fmt::format("{} by weights that vary", node.op->name);
  if (node.is(kPool) || node.is(kSlice)) return fmt::format("this kind of {}", node.op->name);
  if (!node.is(kMap)) return std::string(node.op->name);
  const Value typed = node.inputs.empty() ? node.outputs[0] : node.inputs.back();
  return fmt::format("{} on {}", info_of(node.get<Expression>("expression").back().op).name,
                     name_of(typed.dtype()));
}

}  // namespace rushlight::network
