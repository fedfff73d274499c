#include "compiler/ops/reductions.h"

#include <algorithm>

#include "compiler/ops/assembly.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"

namespace rushlight {
namespace {

bool picks_an_element(Combiner combiner) {
  return combiner == Combiner::kMax || combiner == Combiner::kMin;
}

void require_not_empty(Inference& rules, const SymInt& size) {
  rules.require(less(0, size), "a maximum or minimum needs at least one element, found {}", {size});
}

Type reduced_type(Type type, Combiner combiner, std::span<const SymInt> dims, Inference& rules) {
  rules.expect(combiner != Combiner::kReplace, "a combiner other than replace");
  rules.expect(combiner != Combiner::kMean || is_float(type.dtype), "floats for a mean");
  int64_t previous = -1;
  for (const SymInt& listed : dims) {
    const int64_t dim = listed.value();
    rules.expect(dim > previous && dim < std::ssize(type.shape), "distinct dims below the rank");
    if (picks_an_element(combiner)) require_not_empty(rules, type.shape[dim]);
    type.shape[dim] = 1;
    previous = dim;
  }
  return type;
}

Type infer_reduce(const NodeOp::Reduce& op, Inference& rules) {
  return reduced_type(op.x.type(), op.combiner, op.dims, rules);
}

Shape listed_dims(const NodeOp::MapReduce& op) {
  Shape dims;
  for (int dim = 0; dim < 64; ++dim) {
    if ((op.dims >> dim & 1) != 0) dims.emplace_back(dim);
  }
  return dims;
}

Type infer_map_reduce(const NodeOp::MapReduce& op, Inference& rules) {
  rules.expect(!op.formula.inputs.empty() && !op.formula.terms.empty(), "an expression of tensors");
  return reduced_type(infer_formula(op.formula, op.formula.inputs[0].shape(), {}, rules),
                      op.combiner, listed_dims(op), rules);
}

Value decompose_map_reduce(const Node& node) {
  const NodeOp::MapReduce op{node};
  Graph& graph = node.inputs[0].graph();
  const Value values =
      map(graph, {node.get<Expression>("expression"), node.inputs, node.get<Shape>("sizes")},
          node.inputs[0].shape());
  return graph.add(kReduce, {values}, {op.combiner, listed_dims(op)});
}

Type infer_arg_reduce(const NodeOp::ArgReduce& op, Inference& rules) {
  rules.expect(picks_an_element(op.combiner), "max or min");
  const int dim = rules.checked_dim();
  require_not_empty(rules, op.x.size(dim));
  return {DType::kI64, with_size(op.x.shape(), dim, 1)};
}

Type infer_scan(const NodeOp::Scan& op, Inference& rules) {
  rules.checked_dim();
  rules.expect(op.combiner != Combiner::kMean && op.combiner != Combiner::kReplace,
               "a sum, product, max or min");
  return op.x.type();
}

// Kernels fold int64 alone. A narrower integer wraps the same way when the result is cast back.
Value foldable(Value x) {
  const bool is_integer = !is_float(x.dtype()) && x.dtype() != DType::kBool;
  return is_integer ? cast(x, DType::kI64) : widened(x);
}

}  // namespace

const OpDef kReduce = kernel_op<NodeOp::Reduce, infer_reduce>("reduce");
const OpDef kMapReduce =
    kernel_op<NodeOp::MapReduce, infer_map_reduce>("map_reduce", decompose_map_reduce);
const OpDef kArgReduce = kernel_op<NodeOp::ArgReduce, infer_arg_reduce>("arg_reduce");
const OpDef kScan = kernel_op<NodeOp::Scan, infer_scan>("scan");

Value reduce(Combiner combiner, Value x, Dims dims) {
  std::erase_if(dims, [&](int dim) { return x.size(dim) == 1; });
  if (dims.empty()) return x;
  std::ranges::sort(dims);
  return cast(x.graph().add(kReduce, {foldable(x)}, {combiner, Shape(dims.begin(), dims.end())}),
              x.dtype());
}

Value max_or(double lowest, Value x, int dim) {
  const bool may_be_empty = x.size(dim).range().min < 1;
  return reduce(Combiner::kMax, may_be_empty ? pad(x, dim, 1, 0, lowest) : x, {dim});
}

Value arg_reduce(Combiner combiner, Value x, int dim) {
  return x.graph().add(kArgReduce, {foldable(x)}, {combiner, SymInt(dim)});
}

Value scan(Combiner combiner, Value x, int dim) {
  return cast(x.graph().add(kScan, {foldable(x)}, {combiner, SymInt(dim)}), x.dtype());
}

}  // namespace rushlight
