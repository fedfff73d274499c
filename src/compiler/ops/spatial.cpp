#include "compiler/ops/spatial.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/spatial_decompositions.h"

namespace rushlight {
namespace {

using enum AttributeKind;

// The spatial sizes of the result.
Shape slide(const Node& node, Inference& rules, const Shape& window, bool ceil_mode) {
  const Value x = node.inputs[0];
  rules.expect(x.rank() >= 3 && x.rank() <= 5, "x [B, C, ...] with 1 to 3 spatial dimensions");
  const WindowSteps steps = window_steps(node);
  for (const Shape* list :
       {&window, &steps.strides, &steps.dilations, &steps.pads_before, &steps.pads_after}) {
    rules.expect(std::ssize(*list) == x.rank() - 2, "a window entry for each spatial dimension");
  }
  Shape sizes;
  for (int axis = 0; axis < x.rank() - 2; ++axis) {
    const SymInt& stride = steps.strides[axis];
    const SymInt& before = steps.pads_before[axis];
    const SymInt& after = steps.pads_after[axis];
    const bool is_transposed = node.is(kTransposedConv);
    rules.require(less(0, min(window[axis], min(stride, steps.dilations[axis]))) *
                      less_equal(0, is_transposed ? before : min(before, after)),
                  "expected a positive window, stride and dilation, and no negative padding");
    const SymInt& input = x.size(axis + 2);
    const SymInt span = (window[axis] - 1) * steps.dilations[axis] + 1;
    // One that only some sizes take past the limit is left to the kernel's contract.
    for (const SymInt& reach : {span, stride, steps.dilations[axis], before, after}) {
      rules.require(reach.range().min <= kMostReach,
                    "expected a window, stride, dilation and padding of at most {}, found {}",
                    {kMostReach, reach});
    }
    const SymInt size = is_transposed ? (input - 1) * stride + span - before - after
                                      : window_count(input, window[axis], steps, axis, ceil_mode);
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

std::vector<Type> infer_conv(const Node& node, Inference& rules) {
  return {infer_unquantized(node, rules, conv_shape(node, rules))};
}

std::vector<Type> infer_pool(const Node& node, Inference& rules) {
  const Shape shape = pool_shape(node, rules);
  rules.expect(is_float(node.inputs[0].dtype()), "floats");
  return {{node.inputs[0].dtype(), shape}};
}

WindowSteps with_unit_height(const WindowSteps& steps) {
  return {joined({1}, steps.strides), joined({1}, steps.dilations), joined({0}, steps.pads_before),
          joined({0}, steps.pads_after)};
}

Value add_conv(const OpDef& op, Value x, Value weight, Value bias, const WindowSteps& steps,
               int64_t groups) {
  if (x.rank() == 3 && weight.rank() == 3) {
    return squeeze(
        add_conv(op, unsqueeze(x, 2), unsqueeze(weight, 2), bias, with_unit_height(steps), groups),
        2);
  }
  const Values inputs = {widened(x), widened(weight), widened(bias_or_zeros(bias, weight))};
  return cast(x.graph().add(op, inputs,
                            {steps.strides, steps.dilations, steps.pads_before, steps.pads_after,
                             SymInt(groups), Expression(), Shape()}),
              x.dtype());
}

}  // namespace

const OpDef kConv = {
    .name = "conv",
    .attributes = conv_attribute_defs(),
    .infer = infer_conv,
    .decompose = decompose_conv,
    .own_inputs = 3,
};

const OpDef kTransposedConv = {
    .name = "transposed_conv",
    .attributes = conv_attribute_defs(),
    .infer = infer_conv,
    .decompose = decompose_transposed_conv,
    .own_inputs = 3,
};

const OpDef kPool = {
    .name = "pool",
    .attributes = pool_attribute_defs(),
    .infer = infer_pool,
    .decompose = decompose_pool,
};

std::vector<AttributeDef> conv_attribute_defs() {
  return {{"strides", kIntegers},    {"dilations", kIntegers}, {"pads_before", kIntegers},
          {"pads_after", kIntegers}, {"groups", kInteger},     {"expression", kExpression},
          {"sizes", kIntegers}};
}

std::vector<AttributeDef> pool_attribute_defs() {
  return {{"strides", kIntegers},    {"dilations", kIntegers},     {"pads_before", kIntegers},
          {"pads_after", kIntegers}, {"window", kIntegers},        {"combiner", kCombiner},
          {"ceil_mode", kInteger},   {"counts_padding", kInteger}, {"divisor", kInteger}};
}

Shape conv_shape(const Node& node, Inference& rules) {
  rules.expect_inputs(node.op->own_inputs, SIZE_MAX);
  const Value x = node.inputs[0];
  const Value weight = node.inputs[1];
  const int64_t groups = node.integer("groups");
  rules.expect(x.rank() >= 3 && weight.rank() == x.rank() && groups > 0,
               "x [B, C, ...] and a weight [O, C / groups, ...]");
  rules.require_equal(x.size(1), weight.size(1) * groups, "the number of input channels");
  rules.require(equal(floor_mod(weight.size(0), groups), 0),
                "conv: {} output channels do not divide into {} groups", {weight.size(0), groups});
  const Shape spatial = slide(node, rules, part_of(weight.shape(), 2, x.rank()), false);
  return joined({x.size(0), weight.size(0)}, spatial);
}

Shape pool_shape(const Node& node, Inference& rules) {
  rules.expect_inputs(1, 1);
  const Value x = node.inputs[0];
  const Combiner combiner = node.get<Combiner>("combiner");
  rules.expect(combiner == Combiner::kMax || combiner == Combiner::kMean, "a maximum or a mean");
  const Shape spatial =
      slide(node, rules, node.get<Shape>("window"), node.integer("ceil_mode") != 0);
  return joined({x.size(0), x.size(1)}, spatial);
}

Node pool_node(const Shape& window, const WindowSteps& steps, const PoolOptions& options) {
  return {&kPool,
          {},
          {steps.strides, steps.dilations, steps.pads_before, steps.pads_after, window,
           options.combiner, SymInt(options.ceil_mode), SymInt(options.counts_padding),
           SymInt(options.divisor)}};
}

WindowSteps window_steps(const Node& node) {
  return {node.get<Shape>("strides"), node.get<Shape>("dilations"), node.get<Shape>("pads_before"),
          node.get<Shape>("pads_after")};
}

SymInt window_count(const SymInt& size, const SymInt& window, const WindowSteps& steps, int axis,
                    bool ceil_mode) {
  const SymInt& stride = steps.strides[axis];
  const SymInt end = steps.pads_before[axis] + size;
  const SymInt room = end + steps.pads_after[axis] - (window - 1) * steps.dilations[axis] - 1;
  // In ceil mode the last window may overhang, but must not start in the trailing padding.
  return ceil_mode ? min(ceil_div(room, stride) + 1, ceil_div(end, stride))
                   : floor_div(room, stride) + 1;
}

Value conv(Value x, Value weight, Value bias, const WindowSteps& steps, int64_t groups) {
  return add_conv(kConv, x, weight, bias, steps, groups);
}

Value transposed_conv(Value x, Value weight, Value bias, const WindowSteps& steps, int64_t groups) {
  return add_conv(kTransposedConv, x, weight, bias, steps, groups);
}

Value pool(Value x, const Shape& window, const WindowSteps& steps, const PoolOptions& options) {
  if (x.rank() == 3) {
    return squeeze(pool(unsqueeze(x, 2), joined({1}, window), with_unit_height(steps), options), 2);
  }
  Node node = pool_node(window, steps, options);
  node.inputs = {widened(x)};
  return cast(x.graph().add(std::move(node)).front(), x.dtype());
}

}  // namespace rushlight
