#include "compiler/ops/epilogue.h"

#include "compiler/ops/elementwise.h"

namespace rushlight {

Type infer_with_epilogue(const Node& node, Inference& rules, const Shape& shape) {
  rules.expect_same_dtype(kFirstEpilogueInput);
  rules.require_shape(node.inputs[2], {node.inputs[1].size(0)}, "the bias");
  std::vector<DType> dtypes = {node.inputs[0].dtype()};
  for (const Value input : std::span(node.inputs).subspan(kFirstEpilogueInput)) {
    rules.require_shape(input, shape, "an input of the epilogue");
    dtypes.push_back(input.dtype());
  }
  expect_expression(node, rules, dtypes);
  const auto& terms = node.get<Expression>("expression");
  return {terms.empty() ? dtypes[0] : terms.back().dtype, shape};
}

Value apply_epilogue(const Node& node, Value result) {
  BoundExpression epilogue = {
      node.get<Expression>("expression"), {result}, node.get<Shape>("sizes")};
  if (epilogue.terms.empty()) return result;
  epilogue.inputs.insert(epilogue.inputs.end(), node.inputs.begin() + kFirstEpilogueInput,
                         node.inputs.end());
  return map(result.graph(), epilogue, result.shape());
}

Value bias_or_zeros(Value bias, Value weight) {
  return bias ? bias : full(weight.graph(), weight.dtype(), {weight.size(0)}, 0);
}

}  // namespace rushlight
