#include "compiler/ops/normalization.h"

#include <cmath>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/kernel_op.h"
#include "compiler/ops/reductions.h"

namespace rushlight {
namespace {

Type infer_rows(Value x, Inference& rules) {
  rules.expect(is_float(x.dtype()) && x.rank() >= 1, "floats of rank 1 or more");
  return x.type();
}

Type infer_softmax(const NodeOp::Softmax& op, Inference& rules) { return infer_rows(op.x, rules); }

Type infer_norm(const NodeOp::Norm& op, Inference& rules) {
  rules.expect_same_dtype(op.is_centred ? 3 : 2);
  Type type = infer_rows(op.x, rules);
  for (const Value vector : {op.weight, op.bias}) {
    if (vector) rules.require_shape(vector, {op.x.size(-1)}, "the weight or bias");
  }
  return type;
}

Type infer_group_norm(const NodeOp::GroupNorm& op, Inference& rules) {
  rules.expect_same_dtype(3);
  rules.expect(is_float(op.x.dtype()) && op.x.rank() >= 2, "floats of rank 2 or more");
  const SymInt& channels = op.x.size(1);
  for (const Value vector : {op.weight, op.bias})
    rules.require_shape(vector, {channels}, "the weight or bias");
  if (op.groups != channels) {
    rules.require(less(0, op.groups) * equal(floor_mod(channels, max(op.groups, 1)), 0),
                  "{} channels do not divide into {} groups", {channels, op.groups});
  }
  return op.x.type();
}

Value over_rows(Combiner combiner, Value x) { return reduce(combiner, x, {x.rank() - 1}); }

// An empty row has a softmax, so it needs a maximum too.
Value max_of_rows(Value x) { return max_or(-HUGE_VAL, x, x.rank() - 1); }

Value over_root_mean_square(Value x, double epsilon) {
  return x * rsqrt(over_rows(Combiner::kMean, x * x) + epsilon);
}

Value decompose_softmax(const Node& node) {
  const NodeOp::Softmax op{node};
  const Value shifted = op.x - max_of_rows(op.x);
  const Value powers = exp(shifted);
  const Value total = over_rows(Combiner::kSum, powers);
  return op.gives_log ? shifted - log(total) : powers / total;
}

Value decompose_layer_norm(const Node& node) {
  const NodeOp::LayerNorm op{node};
  const Value centred = op.x - over_rows(Combiner::kMean, op.x);
  return over_root_mean_square(centred, op.epsilon) * op.weight + op.bias;
}

Value decompose_rms_norm(const Node& node) {
  const NodeOp::RmsNorm op{node};
  return over_root_mean_square(op.x, op.epsilon) * op.weight;
}

// Whether each element is known to be `value`.
bool is_filled_with(Value x, double value) {
  ExpressionBuilder builder;
  const Term term = builder.finish(builder.element(x)).terms.back();
  return term.op == ScalarOp::kConstant && term.immediate.real() == value;
}

Value decompose_group_norm(const Node& node) {
  const NodeOp::GroupNorm op{node};
  Value result =
      reshape(layer_norm(rows_of_groups(op.x, op.groups), {}, {}, op.epsilon), op.x.shape());
  if (!is_filled_with(op.weight, 1)) result = result * along(op.weight, 1, result.rank());
  return is_filled_with(op.bias, 0) ? result : result + along(op.bias, 1, result.rank());
}

Value parameter_for(Value x, Value given, double neutral, int dim = -1) {
  const DType dtype = compute_dtype(x.dtype());
  return given ? cast(given, dtype) : full(x.graph(), dtype, {x.size(dim)}, neutral);
}

}  // namespace

const OpDef kSoftmax = kernel_op<NodeOp::Softmax, infer_softmax>("softmax", decompose_softmax);
const OpDef kLayerNorm =
    kernel_op<NodeOp::LayerNorm, infer_norm>("layer_norm", decompose_layer_norm);
const OpDef kRmsNorm = kernel_op<NodeOp::RmsNorm, infer_norm>("rms_norm", decompose_rms_norm);
const OpDef kGroupNorm =
    kernel_op<NodeOp::GroupNorm, infer_group_norm>("group_norm", decompose_group_norm);

Value softmax(Value x, bool gives_log) {
  return cast(x.graph().add(kSoftmax, {widened(x)}, {SymInt(gives_log)}), x.dtype());
}

Value safe_softmax(Value x) { return where(eq(max_of_rows(x), -HUGE_VAL), 0, softmax(x)); }

Value layer_norm(Value x, Value weight, Value bias, double epsilon) {
  const Values inputs = {widened(x), parameter_for(x, weight, 1), parameter_for(x, bias, 0)};
  return cast(x.graph().add(kLayerNorm, inputs, {epsilon}), x.dtype());
}

Value rms_norm(Value x, Value weight, double epsilon) {
  const Values inputs = {widened(x), parameter_for(x, weight, 1)};
  return cast(x.graph().add(kRmsNorm, inputs, {epsilon}), x.dtype());
}

Value group_norm(Value x, const SymInt& groups, Value weight, Value bias, double epsilon) {
  const Values inputs = {widened(x), parameter_for(x, weight, 1, 1), parameter_for(x, bias, 0, 1)};
  return cast(x.graph().add(kGroupNorm, inputs, {groups, epsilon}), x.dtype());
}

Value rows_of_groups(Value x, const SymInt& groups) {
  const SymInt each = floor_div(x.size(1), groups) * product(part_of(x.shape(), 2, x.rank()));
  return reshape(x, {x.size(0), groups, each});
}

}  // namespace rushlight
