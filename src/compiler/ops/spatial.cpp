#include "compiler/ops/spatial.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/spatial_decompositions.h"

namespace rushlight {
namespace {

// The spatial sizes of the result.
Shape slide(const Node& node, Value x, std::span<const SymInt> window, bool ceil_mode,
            Inference& rules) {
  rules.expect(x.rank() >= 3 && x.rank() <= 5, "x [B, C, ...] with 1 to 3 spatial dimensions");
  const WindowParams params = window_params(node);
  for (const size_t entries : {window.size(), params.strides.size(), params.dilations.size(),
                               params.pads_before.size(), params.pads_after.size()}) {
    rules.expect(static_cast<int>(entries) == x.rank() - 2,
                 "a window entry for each spatial dimension");
  }
  Shape sizes;
  for (int axis = 0; axis < x.rank() - 2; ++axis) {
    const SymInt& stride = params.strides[axis];
    const SymInt& before = params.pads_before[axis];
    const SymInt& after = params.pads_after[axis];
    const bool is_transposed = node.is(kTransposedConv);
    rules.require(less(0, min(window[axis], min(stride, params.dilations[axis]))) *
                      less_equal(0, is_transposed ? before : min(before, after)),
                  "expected a positive window, stride and dilation, and no negative padding");
    const SymInt& input = x.size(axis + 2);
    const SymInt span = (window[axis] - 1) * params.dilations[axis] + 1;
    // One that only some sizes take past the limit is left to the kernel's contract.
    for (const SymInt& reach : {span, stride, params.dilations[axis], before, after}) {
      rules.require(reach.range().min <= kMaxWindowExtent,
                    "expected a window, stride, dilation and padding of at most {}, found {}",
                    {kMaxWindowExtent, reach});
    }
    const SymInt size = is_transposed ? (input - 1) * stride + span - before - after
                                      : window_count(input, window[axis], params, axis, ceil_mode);
    if (is_transposed) {
      rules.require(less(0, min(input, size)), "an input of size {} gives an empty result",
                    {input});
    } else {
      rules.require(less(0, size), "a window of {} does not fit a padded input of size {}",
                    {span, input + before + after});
    }
    sizes.push_back(max(size, 1));
  }
  return sizes;
}

WindowParams with_unit_height(const WindowParams& params) {
  return {joined({1}, params.strides), joined({1}, params.dilations),
          joined({0}, params.pads_before), joined({0}, params.pads_after)};
}

Value add_conv(const OpDef& op, Value x, Value weight, Value bias, const WindowParams& params,
               int64_t groups) {
  if (x.rank() == 3 && weight.rank() == 3) {
    return squeeze(
        add_conv(op, unsqueeze(x, 2), unsqueeze(weight, 2), bias, with_unit_height(params), groups),
        2);
  }
  const Values inputs = {widened(x), widened(weight), widened(bias_or_zeros(bias, weight))};
  return cast(x.graph().add(op, inputs,
                            {params.strides, params.dilations, params.pads_before,
                             params.pads_after, SymInt(groups), Expression(), Shape()}),
              x.dtype());
}

}  // namespace

const OpDef kConv = kernel_op<NodeOp::Conv, infer_conv>("conv", decompose_conv);
const OpDef kTransposedConv =
    kernel_op<NodeOp::TransposedConv, infer_conv>("transposed_conv", decompose_transposed_conv);
const OpDef kPool = kernel_op<NodeOp::Pool, infer_pool>("pool", decompose_pool);

Type infer_conv(const NodeOp::Layer& op, Inference& rules) {
  const Value x = op.x;
  const Value weight = op.weight;
  rules.expect(x.rank() >= 3 && weight.rank() == x.rank() && op.groups > 0,
               "x [B, C, ...] and a weight [O, C / groups, ...]");
  rules.require_equal(x.size(1), weight.size(1) * op.groups, "the number of input channels");
  rules.require(equal(floor_mod(weight.size(0), op.groups), 0),
                "conv: {} output channels do not divide into {} groups",
                {weight.size(0), op.groups});
  const Shape spatial = slide(op.read.node(), x, op.window.sizes, false, rules);
  return infer_layer(op, joined({x.size(0), weight.size(0)}, spatial), rules);
}

Type infer_pool(const NodeOp::Pooling& op, Inference& rules) {
  rules.expect(op.combiner == Combiner::kMax || op.combiner == Combiner::kMean,
               "a maximum or a mean");
  const Shape spatial = slide(op.read.node(), op.x, op.window.sizes, op.ceil_mode, rules);
  rules.expect(op.is_integer ? op.x.dtype() == DType::kI8 : is_float(op.x.dtype()),
               op.is_integer ? "an int8 tensor" : "floats");
  return {op.x.dtype(), joined({op.x.size(0), op.x.size(1)}, spatial)};
}

Node pool_node(const Shape& window, const WindowParams& params, const PoolOptions& options) {
  return {&kPool,
          {},
          {params.strides, params.dilations, params.pads_before, params.pads_after, window,
           options.combiner, SymInt(options.ceil_mode), SymInt(options.counts_padding),
           SymInt(options.divisor)}};
}

WindowParams window_params(const Node& node) {
  return {node.get<Shape>("strides"), node.get<Shape>("dilations"), node.get<Shape>("pads_before"),
          node.get<Shape>("pads_after")};
}

SymInt window_count(const SymInt& size, const SymInt& window, const WindowParams& params, int axis,
                    bool ceil_mode) {
  const SymInt& stride = params.strides[axis];
  const SymInt end = params.pads_before[axis] + size;
  const SymInt room = end + params.pads_after[axis] - (window - 1) * params.dilations[axis] - 1;
  // In ceil mode the last window may overhang, but must not start in the trailing padding.
  return ceil_mode ? min(ceil_div(room, stride) + 1, ceil_div(end, stride))
                   : floor_div(room, stride) + 1;
}

Value conv(Value x, Value weight, Value bias, const WindowParams& params, int64_t groups) {
  return add_conv(kConv, x, weight, bias, params, groups);
}

Value transposed_conv(Value x, Value weight, Value bias, const WindowParams& params,
                      int64_t groups) {
  return add_conv(kTransposedConv, x, weight, bias, params, groups);
}

Value pool(Value x, const Shape& window, const WindowParams& params, const PoolOptions& options) {
  if (x.rank() == 3) {
    return squeeze(pool(unsqueeze(x, 2), joined({1}, window), with_unit_height(params), options),
                   2);
  }
  Node node = pool_node(window, params, options);
  node.inputs = {widened(x)};
  return cast(x.graph().add(std::move(node)).front(), x.dtype());
}

}  // namespace rushlight
