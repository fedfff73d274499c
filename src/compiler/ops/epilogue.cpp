#include "compiler/ops/epilogue.h"

#include <fmt/core.h>

#include "compiler/ops/elementwise.h"

namespace rushlight {
namespace {

SymInt depth_of(Value weight) { return product(part_of(weight.shape(), 1, weight.rank())); }

void check_integer_operands(const NodeOp::Layer& op, Inference& rules) {
  const DType sums = op.scales.size(1) == 1 ? DType::kI32 : DType::kF32;
  rules.expect(op.weight_sums.type() == Type{sums, {op.weight.size(0)}}, "a sum for each channel");
  if (op.is_dynamic) {
    rules.expect(op.x.dtype() == DType::kF32 && sums == DType::kI32 &&
                     op.factors.type() == Type{DType::kF32, {op.weight.size(1)}},
                 "float32 x, a factor for each column, and one group of scales");
    return;
  }
  rules.expect(op.x.dtype() == DType::kI8, "int8 x");
  const Shape shape =
      op.is_conv ? Shape{op.x.size(0)} : with_size(op.x.shape(), op.x.rank() - 1, 1);
  for (const Value parameter : {op.x_scale, op.x_zero}) {
    rules.expect(parameter.dtype() == DType::kF32, "a float32 scale and zero point");
    rules.require_shape(parameter, shape, "x's scale and zero point");
  }
}

}  // namespace

Type infer_formula(const NodeOp::Formula& formula, const Shape& shape, std::vector<DType> dtypes,
                   Inference& rules) {
  for (const Value input : formula.inputs) {
    rules.require_shape(input, shape, "an operand");
    dtypes.push_back(input.dtype());
  }
  const ExpressionView terms = formula.terms;
  if (!is_well_formed(terms, dtypes, formula.sizes.size())) {
    const std::string_view name = terms.empty() ? "it" : info_of(terms.back().op).name;
    rules.expect(false, fmt::format("dtypes for which {} is defined", name));
  }
  return {terms.empty() ? dtypes[0] : terms.back().dtype, shape};
}

void check_quantized_weight(Value weight, Value scales, int64_t group_size, Inference& rules) {
  rules.expect(weight.dtype() == DType::kI8 && weight.rank() >= 2 && group_size > 0 &&
                   (scales.dtype() == DType::kF32 || scales.dtype() == DType::kF16),
               "an int8 weight in groups, with float32 or float16 scales");
  rules.require_shape(scales, {weight.size(0), ceil_div(depth_of(weight), group_size)},
                      "the scales");
}

Type infer_layer(const NodeOp::Layer& op, const Shape& shape, Inference& rules) {
  const DType dtype = op.x.dtype();
  if (op.is_quantized) {
    check_quantized_weight(op.weight, op.scales,
                           op.is_conv ? depth_of(op.weight).value() : op.group_size, rules);
    op.is_integer ? check_integer_operands(op, rules)
                  : rules.expect(dtype == DType::kF32, "float32 x");
  } else {
    const DType weight = op.weight.dtype();
    rules.expect(op.bias.dtype() == dtype && (weight == dtype || compute_dtype(weight) == dtype),
                 "operands of one dtype");
  }
  if (op.is_grouped) {
    rules.require_equal(product(op.bias.shape()), op.weight.size(0), "the number of channels");
  } else {
    rules.require_shape(op.bias, {op.weight.size(0)}, "the bias");
  }
  Type type = infer_formula(op.epilogue, shape, {op.bias.dtype()}, rules);
  rules.expect(highest_input(op.epilogue.terms) == op.epilogue.inputs.size(),
               "an epilogue that reads its last input");
  return type;
}

Value apply_epilogue(const Node& node, Value result) {
  BoundExpression epilogue = {
      node.get<Expression>("expression"), {result}, node.get<Shape>("sizes")};
  if (epilogue.terms.empty()) return result;
  epilogue.inputs.insert(
      epilogue.inputs.end(),
      node.inputs.begin() + static_cast<ptrdiff_t>(node.op->inputs_before_epilogue),
      node.inputs.end());
  return map(result.graph(), epilogue, result.shape());
}

Value bias_or_zeros(Value bias, Value weight) {
  return bias ? bias : full(weight.graph(), weight.dtype(), {weight.size(0)}, 0);
}

}  // namespace rushlight
