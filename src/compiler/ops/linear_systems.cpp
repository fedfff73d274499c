#include "compiler/ops/linear_systems.h"

#include "compiler/ops/assembly.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/kernel_op.h"
#include "compiler/ops/reductions.h"

namespace rushlight {
namespace {

Shape systems_of(Value a) { return part_of(a.shape(), 0, a.rank() - 2); }

void expect_real_matrices(Value a, const Inference& rules) {
  rules.expect(a.rank() >= 2 && (a.dtype() == DType::kF32 || a.dtype() == DType::kF64),
               "matrices of float32 or float64");
}

Type infer_lu(const NodeOp::Lu& op, Inference& rules) {
  expect_real_matrices(op.a, rules);
  if (op.a.dtype() == DType::kF32) {
    constexpr int64_t kMaxRows = 1 << 24;  // The result holds row numbers as floats.
    rules.require(less_equal(op.a.size(-2), kMaxRows),
                  "expected float32 matrices of at most {} rows, found {}",
                  {kMaxRows, op.a.size(-2)});
  }
  return {op.a.dtype(), with_size(op.a.shape(), op.a.rank() - 2, op.a.size(-2) + 1)};
}

Type infer_triangular_solve(const NodeOp::TriangularSolve& op, Inference& rules) {
  rules.expect_same_dtype(2);
  expect_real_matrices(op.b, rules);
  const SymInt& rows = op.b.size(-2);
  rules.require_shape(op.a, joined(systems_of(op.b), {rows, rows}), "the matrix");
  if (op.pivots != nullptr) {
    rules.expect(op.pivots->dtype() == DType::kI64 && op.pivots->rank() > 0, "int64 pivots");
    const SymInt& count = op.pivots->size(-1);
    rules.require_shape(*op.pivots, joined(systems_of(op.b), {count}), "the pivots");
    rules.require(less_equal(count, rows), "expected at most {} pivots, found {}", {rows, count});
  }
  return op.b.type();
}

// Each row adds a few steps to the program.
bool can_unroll(const SymInt& steps) {
  constexpr int64_t kMaxUnrolledRows = 64;
  return steps.is_constant() && steps.value() <= kMaxUnrolledRows;
}

Value numbered_rows(Value a) { return unsqueeze(iota(a.graph(), a.size(-2)), 1); }
Value row_at(Value a, int64_t i) { return slice(a, a.rank() - 2, i, 1); }
Value column_at(Value a, int64_t i) { return slice(a, a.rank() - 1, i, 1); }

// `other` holds a row number for each matrix.
Value with_rows_swapped(Value a, int64_t i, Value other) {
  const Value own = numbered_rows(a);
  const Value sources = where(eq(own, i), other, where(eq(own, other), i, own));
  return gather(a, a.rank() - 2, expand(sources, a.shape()));
}

Value decompose_lu(const Node& node) {
  Value a = NodeOp::Lu{node}.a;
  const SymInt steps = min(a.size(-2), a.size(-1));
  if (!can_unroll(steps)) return {};
  const int rows = a.rank() - 2;
  const Value columns = iota(a.graph(), a.size(-1));
  Values pivots;
  for (int64_t i = 0; i < steps.value(); ++i) {
    const Value candidates = abs(slice(column_at(a, i), rows, i, a.size(-2) - i));
    const Value best = arg_reduce(Combiner::kMax, candidates, rows) + i;
    pivots.push_back(cast(best, a.dtype()));
    a = with_rows_swapped(a, i, best);
    const Value pivot = row_at(column_at(a, i), i);
    const Value multiple = column_at(a, i) / where(eq(pivot, 0), 1, pivot);
    const Value rest = where(eq(columns, i), multiple, a - multiple * row_at(a, i));
    a = where(lt(i, numbered_rows(a)) & le(i, columns), rest, a);
  }
  pivots.push_back(full(a.graph(), a.dtype(), joined(systems_of(a), {1, a.size(-1) - steps}), 0));
  return concat({a, concat(pivots, rows + 1)}, rows);
}

Value decompose_triangular_solve(const Node& node) {
  const NodeOp::TriangularSolve op{node};
  const SymInt swaps = op.pivots != nullptr ? op.pivots->size(-1) : 0;
  if (!can_unroll(op.a.size(-1)) || !can_unroll(swaps)) return {};
  Value b = op.b;
  const auto swap = [&](int64_t i) {
    b = with_rows_swapped(b, i, unsqueeze(column_at(*op.pivots, i), b.rank() - 1));
  };
  for (int64_t i = 0; i < swaps.value() && !op.is_upper; ++i) swap(i);
  for (int64_t step = 0, count = op.a.size(-1).value(); step < count; ++step) {
    const int64_t i = op.is_upper ? count - 1 - step : step;
    const Value factors = column_at(op.a, i);
    const Value solved = op.has_unit_diagonal ? row_at(b, i) : row_at(b, i) / row_at(factors, i);
    const Value is_open = op.is_upper ? lt(numbered_rows(b), i) : lt(i, numbered_rows(b));
    b = where(is_open, b - factors * solved, where(eq(numbered_rows(b), i), solved, b));
  }
  for (int64_t i = swaps.value() - 1; i >= 0 && op.is_upper; --i) swap(i);
  return b;
}

}  // namespace

const OpDef kLu = kernel_op<NodeOp::Lu, infer_lu>("lu", decompose_lu);
const OpDef kTriangularSolve = kernel_op<NodeOp::TriangularSolve, infer_triangular_solve>(
    "triangular_solve", decompose_triangular_solve);

Value lu(Value a) { return a.graph().add(kLu, {a}); }

Value triangular_solve(Value a, Triangle triangle, Value b, Value pivots) {
  const Shape batch = broadcast_shapes(systems_of(a), systems_of(b));
  Values inputs = {expand(a, joined(batch, {a.size(-2), a.size(-1)})),
                   expand(b, joined(batch, {a.size(-1), b.size(-1)}))};
  if (pivots) inputs.push_back(expand(pivots, joined(batch, {pivots.size(-1)})));
  return a.graph().add(kTriangularSolve, inputs,
                       {SymInt(triangle.is_upper), SymInt(triangle.has_unit_diagonal)});
}

}  // namespace rushlight
