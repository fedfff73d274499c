#include "compiler/ops/epilogue.h"

#include "compiler/ops/elementwise.h"

namespace rushlight {

Type infer_with_epilogue(const Node& node, Inference& rules, const Shape& shape) {
  rules.require_shape(node.inputs[kBias], {node.inputs[kWeight].size(0)}, "the bias");
  std::vector<DType> dtypes = {node.inputs[kBias].dtype()};
  for (const Value input : std::span(node.inputs).subspan(node.op->own_inputs)) {
    rules.require_shape(input, shape, "an input of the epilogue");
    dtypes.push_back(input.dtype());
  }
  expect_expression(node, rules, dtypes);
  const auto& terms = node.get<Expression>("expression");
  rules.expect(highest_input(terms) + 1 == dtypes.size(), "an epilogue that reads its last input");
  return {terms.empty() ? dtypes[0] : terms.back().dtype, shape};
}

Type infer_unquantized(const Node& node, Inference& rules, const Shape& shape) {
  const DType dtype = node.inputs[0].dtype();
  const DType weight = node.inputs[kWeight].dtype();
  rules.expect(
      node.inputs[kBias].dtype() == dtype && (weight == dtype || compute_dtype(weight) == dtype),
      "operands of one dtype");
  return infer_with_epilogue(node, rules, shape);
}

Value apply_epilogue(const Node& node, Value result) {
  BoundExpression epilogue = {
      node.get<Expression>("expression"), {result}, node.get<Shape>("sizes")};
  if (epilogue.terms.empty()) return result;
  epilogue.inputs.insert(epilogue.inputs.end(),
                         node.inputs.begin() + static_cast<ptrdiff_t>(node.op->own_inputs),
                         node.inputs.end());
  return map(result.graph(), epilogue, result.shape());
}

Value bias_or_zeros(Value bias, Value weight) {
  return bias ? bias : full(weight.graph(), weight.dtype(), {weight.size(0)}, 0);
}

}  // namespace rushlight
