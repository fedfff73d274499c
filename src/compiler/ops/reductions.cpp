#include "compiler/ops/reductions.h"

#include <algorithm>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/kernel_op.h"

namespace rushlight {
namespace {

bool picks_an_element(Combiner combiner) {
  return combiner == Combiner::kMax || combiner == Combiner::kMin;
}

void require_not_empty(Inference& rules, const SymInt& size) {
  rules.require(less(0, size), "a maximum or minimum needs at least one element, found {}", {size});
}

Type infer_reduce(const NodeOp::Reduce& op, Inference& rules) {
  Type type = op.x.type();
  rules.expect(op.combiner != Combiner::kReplace, "a op.combiner other than replace");
  rules.expect(op.combiner != Combiner::kMean || is_float(type.dtype), "floats for a mean");
  int64_t previous = -1;
  for (const SymInt& listed : op.dims) {
    const int64_t dim = listed.value();
    rules.expect(dim > previous && dim < op.x.rank(), "distinct dims below the rank");
    if (picks_an_element(op.combiner)) require_not_empty(rules, type.shape[dim]);
    type.shape[dim] = 1;
    previous = dim;
  }
  return type;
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
const OpDef kArgReduce = kernel_op<NodeOp::ArgReduce, infer_arg_reduce>("arg_reduce");
const OpDef kScan = kernel_op<NodeOp::Scan, infer_scan>("scan");

Value reduce(Combiner combiner, Value x, Dims dims) {
  std::erase_if(dims, [&](int dim) { return x.size(dim) == 1; });
  if (dims.empty()) return x;
  std::ranges::sort(dims);
  return cast(x.graph().add(kReduce, {foldable(x)}, {combiner, Shape(dims.begin(), dims.end())}),
              x.dtype());
}

Value arg_reduce(Combiner combiner, Value x, int dim) {
  return x.graph().add(kArgReduce, {foldable(x)}, {combiner, SymInt(dim)});
}

Value scan(Combiner combiner, Value x, int dim) {
  return cast(x.graph().add(kScan, {foldable(x)}, {combiner, SymInt(dim)}), x.dtype());
}

}  // namespace rushlight
