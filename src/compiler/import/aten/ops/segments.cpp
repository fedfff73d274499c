// Reductions of runs of rows, such as the nodes of each graph in a batch.
#include <cmath>

#include "compiler/import/aten/ops/common.h"
#include "compiler/import/aten/ops/loops.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// How to reduce, and the number to start from.
std::pair<Combiner, double> segment_reduction(const std::string& name) {
  if (name == "sum" || name == "mean") return {Combiner::kSum, 0};
  if (name == "prod") return {Combiner::kProduct, 1};
  if (name == "max" || name == "amax") return {Combiner::kMax, -HUGE_VAL};
  if (name == "min" || name == "amin") return {Combiner::kMin, HUGE_VAL};
  fail("expected a reduction of sum, mean, prod, max or min, found '{}'", name);
}

// Where each segment starts, and then where the last ends, in a line for each list of `size` rows.
Value segment_bounds(const Call& call, const SymInt& size) {
  const bool has_offsets = call.has("offsets");
  const Value given = call.tensor(has_offsets ? "offsets" : "lengths", DType::kI64);
  const Value lines =
      reshape(given, {product(part_of(given.shape(), 0, given.rank() - 1)), given.size(-1)});
  const Value bounds = has_offsets ? lines : pad(scan(Combiner::kSum, lines, 1), 1, 1, 0, 0);
  refuse_any(call, lt(pad(bounds, 1, 0, 1, size), pad(bounds, 1, 1, 0, 0)),
             "segment_reduce: expected segments that lie in order within {} rows", {size});
  if (!has_offsets && !call.flag("unsafe")) {
    refuse_any(call, ne(select(bounds, 1, lines.size(1)), size),
               "segment_reduce: expected lengths that add up to {}", {size});
  }
  return bounds;
}

Value segment_reduce(Call& call) {
  const Value x = widened(call.self());
  const int dim = call.dim("axis");
  const Value bounds = segment_bounds(call, x.size(dim));
  const SymInt lists = product(part_of(x.shape(), 0, dim));
  const SymInt width = product(part_of(x.shape(), dim + 1, x.rank()));
  const SymInt count = bounds.size(1) - 1;
  // A row's slot is the number of bounds up to it. So the rows before the first segment and after
  // the last go to two more slots, which are dropped.
  const Value marks =
      scatter(full(call.graph(), DType::kI64, {lists, x.size(dim) + 1}, 0), 1, bounds,
              full(call.graph(), DType::kI64, bounds.shape(), 1), Combiner::kSum);
  const Value own = scan(Combiner::kSum, slice(marks, 1, 0, x.size(dim)), 1);
  const Value slots = own + unsqueeze(iota(call.graph(), lists), 1) * (count + 2);
  const auto [combiner, neutral] = segment_reduction(call.text("reduce"));
  const Operand initial = call.has("initial") ? Operand(call.tensor("initial")) : neutral;
  const Value totals = put(full(call.graph(), x.dtype(), {lists * (count + 2), width}, initial), 0,
                           flatten(slots), reshape(x, {lists * x.size(dim), width}), combiner);
  Value result = slice(reshape(totals, {lists, count + 2, width}), 1, 1, count);
  if (call.text("reduce") == "mean") {
    // An empty segment gives `initial`, or without one NaN.
    const Value lengths = slice(bounds, 1, 1, count) - slice(bounds, 1, 0, count);
    result = result / unsqueeze(cast(maximum(lengths, call.has("initial") ? 1 : 0), x.dtype()), 2);
  }
  return cast(reshape(result, with_size(x.shape(), dim, count)), call.result_dtype());
}

}  // namespace

OpRows segment_ops() {
  return {
      {"segment_reduce(data, reduce, lengths=None, indices=None, offsets=None, axis=0, "
       "unsafe=False, initial=None)",
       segment_reduce},
  };
}

}  // namespace rushlight::aten
