#include "compiler/ops/integer.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "compiler/ir/rows.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/spatial.h"
#include "compiler/ops/views.h"
#include "format/cpu_kernels.h"

namespace rushlight {
namespace {

Type infer_dequantizing_take(const NodeOp::DequantizingTake& op, Inference& rules) {
  check_quantized_weight(op.table, op.scales, op.group_size, rules);
  rules.expect(
      op.table.rank() == 2 && op.positions.dtype() == DType::kI64 && op.positions.rank() == 1,
      "a matrix and an int64 vector");
  return {DType::kF32, {op.positions.size(0), op.table.size(1)}};
}

Type infer_lookup(const NodeOp::Lookup& op, Inference& rules) {
  rules.expect(op.x.dtype() == DType::kI8 && op.table.type() == Type{DType::kI8, {256}},
               "an int8 tensor and a table of 256");
  return op.x.type();
}

ConstantPtr row_sums(const ConstantPtr& values, const ConstantPtr& scales, int64_t group_size) {
  const int64_t width = row_width(*values);
  const bool is_one_group = width <= group_size;
  const auto add_up = [=, factors = scales->read()](int64_t row, const void* from, void* to) {
    const auto sum_from = [&](int64_t start) {
      const int8_t* group = static_cast<const int8_t*>(from) + start;
      return std::accumulate(group, group + std::min(group_size, width - start), int32_t{0});
    };
    if (is_one_group) {
      *static_cast<int32_t*>(to) = sum_from(0);
      return;
    }
    const TensorView& view = factors.view;
    double total = 0;
    for (int64_t group = 0; group < view.sizes[1]; ++group) {
      total += sum_from(group * group_size) *
               load(view, row * view.strides[0] + group * view.strides[1]).real();
    }
    *static_cast<float*>(to) = static_cast<float>(total);
  };
  return map_rows(values, is_one_group ? DType::kI32 : DType::kF32, {values->shape()[0]}, add_up);
}

// `x` at index 0 of the dimensions from `first` on. Null unless its views show it to be the same
// all along them.
Value without_repeats(Value x, int first) {
  std::vector<const Node*> views;
  Value origin = x;
  for (; origin.node() != nullptr && origin.node()->op->view != nullptr;
       origin = origin.node()->inputs[0]) {
    views.push_back(origin.node());
  }
  const ConstantPtr known = constant_of(origin);
  std::optional<Strided> layout = known != nullptr && known->stored() != nullptr
                                      ? layout_of(known->stored()->view)
                                      : Strided::dense(origin.shape());
  for (const Node* view : std::views::reverse(views)) {
    layout = view->op->view(*view, *layout);
    if (!layout) return {};
  }
  for (int dim = first; dim < x.rank(); ++dim) {
    if (x.size(dim) != 1 && !layout->is_broadcast(dim)) return {};
    x = slice(x, dim, 0, 1);
  }
  return x;
}

Value add_in_place_of(const Node& layer, const OpDef& op, Values inputs,
                      std::vector<Attribute> attributes) {
  Graph& graph = inputs[0].graph();
  return graph.add({&op, std::move(inputs), std::move(attributes), {}, {}, layer.source}).front();
}

}  // namespace

const OpDef kIntegerLinear = kernel_op<NodeOp::IntegerLinear, infer_linear>("integer_linear");
const OpDef kDynamicLinear = kernel_op<NodeOp::DynamicLinear, infer_linear>("dynamic_linear");
const OpDef kDequantizingLinear =
    kernel_op<NodeOp::DequantizingLinear, infer_linear>("dequantizing_linear");
const OpDef kGroupedIntegerLinear =
    kernel_op<NodeOp::GroupedIntegerLinear, infer_linear>("grouped_integer_linear");
const OpDef kGroupedDequantizingLinear =
    kernel_op<NodeOp::GroupedDequantizingLinear, infer_linear>("grouped_dequantizing_linear");
const OpDef kIntegerConv = kernel_op<NodeOp::IntegerConv, infer_conv>("integer_conv");
const OpDef kDequantizingTake =
    kernel_op<NodeOp::DequantizingTake, infer_dequantizing_take>("dequantizing_take");
const OpDef kIntegerPool = kernel_op<NodeOp::IntegerPool, infer_pool>("integer_pool");
const OpDef kLookup = kernel_op<NodeOp::Lookup, infer_lookup>("lookup");

QuantizedWeight::QuantizedWeight(ConstantPtr integers, ConstantPtr group_scales, int64_t size)
    : values(std::move(integers)),
      scales(std::move(group_scales)),
      group_size(size),
      sums(row_sums(values, scales, size)) {}

ConstantPtr in_floats(const QuantizedWeight& weight) {
  const auto scale_row = [scales = to_row_major(weight.scales->read()), size = weight.group_size,
                          width = row_width(*weight.values)](int64_t row, const void* from,
                                                             void* to) {
    for (int64_t i = 0; i < width; ++i) {
      const double scale = load(scales.view, row * scales.view.sizes[1] + i / size).real();
      static_cast<float*>(to)[i] =
          dequantized(static_cast<const int8_t*>(from)[i], static_cast<float>(scale), 0);
    }
  };
  return map_rows(weight.values, DType::kF32, weight.values->shape(), scale_row);
}

ConstantPtr narrowest_scales(const ConstantPtr& scales) {
  const SharedTensor given = to_row_major(scales->read());
  const int64_t count = given.view.element_count();
  bool is_half = given.view.sizes[1] > 1;
  for (int64_t i = 0; i < count && is_half; ++i) {
    const Scalar scale = load(given.view, i);
    is_half = convert(scale, DType::kF64, DType::kF16) == scale;
  }
  SharedTensor result = allocate_tensor(is_half ? DType::kF16 : DType::kF32, scales->shape());
  for (int64_t i = 0; i < count; ++i) store(result.view, i, load(given.view, i));
  return stored_constant(std::move(result));
}

bool has_integer_form(const Node& layer) {
  const Value weight = layer.inputs[kWeight];
  return (!layer.is(kConv) || weight.rank() == 4) &&
         product(part_of(weight.shape(), 1, weight.rank())).range().max <= kMaxIntegerDepth;
}

Value integer_layer(const Node& layer, const Quantized& x, const QuantizedWeight& weight) {
  const bool is_linear = !layer.is(kConv);
  const int first_shared = is_linear ? x.values.rank() - 1 : 1;
  Value scale = without_repeats(x.scale, first_shared);
  Value zero_point = without_repeats(x.zero_point, first_shared);
  if (!scale || !zero_point) return {};
  std::vector<Attribute> attributes = layer.attributes;
  if (is_linear) {
    attributes.insert(attributes.begin(), SymInt(weight.group_size));
  } else {
    scale = flatten(scale);
    zero_point = flatten(zero_point);
  }
  Graph& graph = scale.graph();
  Values inputs = {x.values,
                   constant(graph, weight.values),
                   layer.inputs[kBias],
                   constant(graph, weight.scales),
                   constant(graph, weight.sums),
                   scale,
                   zero_point};
  const OpDef* op = is_linear ? &kIntegerLinear : &kIntegerConv;
  if (layer.is(kGroupedLinear)) {
    inputs.push_back(NodeOp::GroupedLinear{layer}.experts);
    op = &kGroupedIntegerLinear;
  }
  return add_in_place_of(layer, *op, std::move(inputs), std::move(attributes));
}

Value dequantizing_layer(const Node& layer, const QuantizedWeight& weight) {
  Graph& graph = layer.inputs[0].graph();
  const Value values = constant(graph, weight.values);
  const Value scales = constant(graph, weight.scales);
  const SymInt group_size = weight.group_size;
  if (layer.is(kTake)) {
    return add_in_place_of(layer, kDequantizingTake,
                           {values, scales, NodeOp::Take{layer}.positions},
                           {group_size, layer.attribute("wraps")});
  }
  Values inputs = layer.inputs;
  inputs[kWeight] = values;
  inputs.insert(inputs.begin() + kScales, scales);
  return add_in_place_of(
      layer, layer.is(kGroupedLinear) ? kGroupedDequantizingLinear : kDequantizingLinear,
      std::move(inputs), {group_size, Expression(), Shape()});
}

Value quantized_layer(const Node& layer, const QuantizedWeight& weight) {
  const bool is_one_group = weight.scales->shape()[1] == 1;
  if (!is_one_group && (layer.is(kConv) || weight.group_size % cpu_kernel::kGroupMultiple != 0))
    return {};
  const Quantized x = layer.is(kTake) ? Quantized() : dequantize_operands(layer.inputs[0]);
  const Value result = x && has_integer_form(layer) ? integer_layer(layer, x, weight) : Value();
  return result || layer.is(kConv) ? result : dequantizing_layer(layer, weight);
}

Value with_quantized_weight(Graph& graph, const QuantizedWeight& weight,
                            const std::function<Value(Value weight)>& layer) {
  const Value floats = constant(graph, in_floats(weight));
  const Value plain = layer(floats);
  const Value inner = plain.made_by(kReshape) != nullptr ? plain.node()->inputs[0] : plain;
  const Node* node = inner.node();
  const bool is_layer =
      node != nullptr && (node->is(kLinear) || node->is(kConv) || node->is(kTake));
  if (!is_layer || node->inputs[node->is(kTake) ? 0 : kWeight] != floats) return plain;
  const Value result = quantized_layer(*node, weight);
  return result ? reshape(result, plain.shape()) : plain;
}

Value integer_pool(const Node& pool, Value x, const Affine& from, const Affine& to) {
  std::vector<Attribute> attributes = pool.attributes;
  for (const double real : {from.zero_point, from.scale / to.scale, to.zero_point}) {
    attributes.emplace_back(real);
  }
  return add_in_place_of(pool, kIntegerPool, {x}, std::move(attributes));
}

Value lookup(Value x, const std::array<int8_t, 256>& table) {
  SharedTensor entries = allocate_tensor(DType::kI8, std::array{std::ssize(table)});
  std::ranges::copy(table, entries.view.as<int8_t>());
  return x.graph().add(kLookup, {x, constant(x.graph(), stored_constant(std::move(entries)))});
}

}  // namespace rushlight
