#include "compiler/ops/elementwise.h"

#include "support/error.h"

namespace rushlight {
namespace {

std::vector<Type> infer_map(const Node& node, Inference& rules) {
  const Shape shape = node.inputs.empty() ? Shape() : node.inputs[0].shape();
  std::vector<DType> dtypes;
  for (const Value input : node.inputs) {
    rules.require_shape(input, shape, "an operand");
    dtypes.push_back(input.dtype());
  }
  const auto& terms = node.get<Expression>("expression");
  rules.expect(!terms.empty(), "an expression");
  expect_expression(node, rules, dtypes);
  return {{terms.back().dtype, shape}};
}

std::vector<Type> infer_iota(const Node& node, Inference& rules) {
  rules.expect_inputs(0, 0);
  const auto& length = node.get<SymInt>("length");
  rules.require(less_equal(0, length), "expected a length of at least 0, found {}", {length});
  return {{DType::kI64, {length}}};
}

}  // namespace

const OpDef kMap = {
    .name = "map",
    .attributes = {{"expression", AttributeKind::kExpression}, {"sizes", AttributeKind::kIntegers}},
    .infer = infer_map,
};

const OpDef kIota = {
    .name = "iota",
    .attributes = {{"length", AttributeKind::kInteger}},
    .infer = infer_iota,
};

void expect_expression(const Node& node, Inference& rules, std::span<const DType> inputs) {
  const auto& terms = node.get<Expression>("expression");
  if (is_well_formed(terms, inputs, node.get<Shape>("sizes").size())) return;
  const std::string_view name = terms.empty() ? "it" : info_of(terms.back().op).name;
  rules.expect(false, fmt::format("dtypes for which {} is defined", name));
}

int Operand::number_in(ExpressionBuilder& builder, DType dtype) const {
  const auto* real = std::get_if<double>(&value_);
  return builder.cast(real != nullptr ? builder.literal(DType::kF64, Scalar::of_real(*real))
                                      : builder.size(std::get<SymInt>(value_)),
                      dtype);
}

Value map(Graph& graph, const BoundExpression& expression, const Shape& shape) {
  const Term& root = expression.terms.back();
  if (root.op == ScalarOp::kInput) return expression.inputs[root.immediate.integer()];
  if (root.op == ScalarOp::kConstant) {
    return expand(constant(graph, scalar_constant(root.dtype, root.immediate)), shape);
  }
  return expand(graph.add(kMap, expression.inputs, {expression.terms, expression.sizes}), shape);
}

Value apply(ScalarOp op, std::vector<Operand> operands) {
  const size_t first_value = op == ScalarOp::kWhere ? 1 : 0;
  Graph* graph = nullptr;
  std::optional<DType> dtype;
  Shape shape;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Value* tensor = operands[i].tensor();
    if (tensor == nullptr) continue;
    graph = &tensor->graph();
    shape = broadcast_shapes(shape, tensor->shape());
    if (i < first_value) continue;
    if (dtype && *dtype != tensor->dtype()) {
      fail("{}: expected operands of one dtype, found {} and {}", info_of(op).name, name_of(*dtype),
           name_of(tensor->dtype()));
    }
    dtype = tensor->dtype();
  }
  if (graph == nullptr || !dtype)
    fail("{}: expected a tensor among its operands", info_of(op).name);

  const DType computed = compute_dtype(*dtype);
  ExpressionBuilder builder;
  std::vector<int> terms;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Value* tensor = operands[i].tensor();
    const int term = tensor != nullptr ? builder.element(expand(*tensor, shape))
                                       : operands[i].number_in(builder, computed);
    terms.push_back(i < first_value ? term : builder.cast(term, computed));
  }
  const int root = is_comparison(op) ? builder.apply(op, DType::kBool, terms)
                                     : builder.cast(builder.apply(op, computed, terms), *dtype);
  return map(*graph, builder.finish(root), shape);
}

Value cast(Value x, DType dtype) {
  if (x.dtype() == dtype) return x;
  ExpressionBuilder builder;
  return map(x.graph(), builder.finish(builder.cast(builder.element(x), dtype)), x.shape());
}

Value full(Graph& graph, DType dtype, const Shape& shape, const Operand& number) {
  if (number.tensor() != nullptr) return expand(cast(*number.tensor(), dtype), shape);
  ExpressionBuilder builder;
  return map(graph, builder.finish(number.number_in(builder, dtype)), shape);
}

Value iota(Graph& graph, const SymInt& length) { return graph.add(kIota, {}, {length}); }

}  // namespace rushlight
