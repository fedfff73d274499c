#include "compiler/ops/elementwise.h"

#include "compiler/ops/epilogue.h"
#include "support/error.h"

namespace rushlight {
namespace {

Type infer_map(const NodeOp::Map& op, Inference& rules) {
  const NodeOp::Formula& formula = op.formula;
  rules.expect(!formula.terms.empty(), "an expression");
  return infer_formula(formula, formula.inputs.empty() ? Shape() : formula.inputs[0].shape(), {},
                       rules);
}

Type infer_iota(const NodeOp::Iota& op, Inference& rules) {
  rules.require(less_equal(0, op.length), "expected a op.length of at least 0, found {}",
                {op.length});
  return {DType::kI64, {op.length}};
}

}  // namespace

const OpDef kMap = kernel_op<NodeOp::Map, infer_map>("map");
const OpDef kIota = kernel_op<NodeOp::Iota, infer_iota>("iota");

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
