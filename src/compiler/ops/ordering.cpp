#include "compiler/ops/ordering.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/kernel_op.h"

namespace rushlight {
namespace {

Type infer_sort(const NodeOp::Sort& op, Inference& rules) {
  const int dim = rules.checked_dim();
  rules.require(less_equal(0, op.count) * less_equal(op.count, op.x.size(dim)),
                "expected to select from 0 to {} elements, found {}", {op.x.size(dim), op.count});
  return {DType::kI64, with_size(op.x.shape(), dim, op.count)};
}

Type infer_search(const NodeOp::Search& op, Inference& rules) {
  rules.expect_same_dtype(2);
  rules.expect(op.values.rank() > 0 && op.sorted.rank() == op.values.rank(),
               "lines in tensors of one rank");
  rules.require_shape(op.sorted,
                      with_size(op.values.shape(), op.values.rank() - 1, op.sorted.size(-1)),
                      "the sorted lines");
  return {DType::kI64, op.values.shape()};
}

Type infer_nms(const NodeOp::Nms& op, Inference& rules) {
  const DType dtype = op.boxes.dtype();
  rules.expect(dtype == DType::kF32 || dtype == DType::kF64, "float32 or float64");
  rules.expect(op.boxes.rank() == 2 && op.boxes.size(0) == 4, "boxes [4, N]");
  return {dtype, {op.boxes.size(1)}};
}

// The same order in one of the few dtypes that tuned kernels take.
Value comparable(Value x) { return is_float(x.dtype()) ? widened(x) : cast(x, DType::kI64); }

}  // namespace

const OpDef kSort = kernel_op<NodeOp::Sort, infer_sort>("sort");
const OpDef kSearch = kernel_op<NodeOp::Search, infer_search>("search");
const OpDef kNms = kernel_op<NodeOp::Nms, infer_nms>("nms");

Value sorted_positions(Value x, int dim, bool is_descending, const SymInt& count) {
  return x.graph().add(kSort, {comparable(x)}, {SymInt(dim), SymInt(is_descending), count});
}

Value search(Value sorted, Value values, bool after_equals) {
  const Value lines = sorted.rank() == 1 ? flatten(values) : values;
  return reshape(
      values.graph().add(kSearch, {comparable(sorted), comparable(lines)}, {SymInt(after_equals)}),
      values.shape());
}

Value nms_survivors(Value boxes, double threshold) {
  return boxes.graph().add(kNms, {boxes}, {threshold});
}

}  // namespace rushlight
