#include "compiler/ops/normalization.h"

#include <cmath>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/reductions.h"

namespace rushlight {
namespace {

template <size_t kInputs>
std::vector<Type> infer_rowwise(const Node& node, Inference& rules) {
  rules.expect_inputs(kInputs, kInputs);
  rules.expect_same_dtype(kInputs);
  const Value x = node.inputs[0];
  rules.expect(is_float(x.dtype()) && x.rank() >= 1, "floats of rank 1 or more");
  for (size_t i = 1; i < kInputs; ++i) {
    rules.require_shape(node.inputs[i], {x.size(-1)}, "the weight or bias");
  }
  return {x.type()};
}

Value over_rows(Combiner combiner, Value x) { return reduce(combiner, x, {x.rank() - 1}); }

Value over_root_mean_square(Value x, double epsilon) {
  return x * rsqrt(over_rows(Combiner::kMean, x * x) + epsilon);
}

Value decompose_softmax(const Node& node) {
  const Value shifted = node.inputs[0] - over_rows(Combiner::kMax, node.inputs[0]);
  const Value powers = exp(shifted);
  const Value total = over_rows(Combiner::kSum, powers);
  return node.integer("log") != 0 ? shifted - log(total) : powers / total;
}

Value decompose_layer_norm(const Node& node) {
  const Value centred = node.inputs[0] - over_rows(Combiner::kMean, node.inputs[0]);
  return over_root_mean_square(centred, node.get<double>("epsilon")) * node.inputs[1] +
         node.inputs[2];
}

Value decompose_rms_norm(const Node& node) {
  return over_root_mean_square(node.inputs[0], node.get<double>("epsilon")) * node.inputs[1];
}

Value parameter_for(Value x, Value given, double neutral) {
  const DType dtype = compute_dtype(x.dtype());
  return given ? cast(given, dtype) : full(x.graph(), dtype, {x.size(-1)}, neutral);
}

}  // namespace

const OpDef kSoftmax = {
    .name = "softmax",
    .attributes = {{"log", AttributeKind::kInteger}},
    .infer = infer_rowwise<1>,
    .decompose = decompose_softmax,
};

const OpDef kLayerNorm = {
    .name = "layer_norm",
    .attributes = {{"epsilon", AttributeKind::kReal}},
    .infer = infer_rowwise<3>,
    .decompose = decompose_layer_norm,
};

const OpDef kRmsNorm = {
    .name = "rms_norm",
    .attributes = {{"epsilon", AttributeKind::kReal}},
    .infer = infer_rowwise<2>,
    .decompose = decompose_rms_norm,
};

Value softmax(Value x, bool gives_log) {
  return cast(x.graph().add(kSoftmax, {widened(x)}, {SymInt(gives_log)}), x.dtype());
}

Value safe_softmax(Value x) {
  if (x.size(-1) == 0) return x;
  return where(eq(over_rows(Combiner::kMax, x), -HUGE_VAL), 0, softmax(x));
}

Value layer_norm(Value x, Value weight, Value bias, double epsilon) {
  const Values inputs = {widened(x), parameter_for(x, weight, 1), parameter_for(x, bias, 0)};
  return cast(x.graph().add(kLayerNorm, inputs, {epsilon}), x.dtype());
}

Value rms_norm(Value x, Value weight, double epsilon) {
  const Values inputs = {widened(x), parameter_for(x, weight, 1)};
  return cast(x.graph().add(kRmsNorm, inputs, {epsilon}), x.dtype());
}

}  // namespace rushlight
