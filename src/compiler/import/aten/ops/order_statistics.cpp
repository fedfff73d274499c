// The mode, and the median of the elements that are numbers.
#include <cmath>

#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/ordering.h"
#include "compiler/ops/reductions.h"

namespace rushlight::aten {
namespace {

// Gives a place in each ascending line of the last dimension. NaNs come last.
using PlaceInOrder = Value (*)(Value sorted);

Value middle_of_numbers(Value sorted) {
  const Value numbers = cast(eq(sorted, sorted), DType::kI64);
  return maximum(reduce(Combiner::kSum, numbers, {sorted.rank() - 1}) - 1, 0) / 2;
}

// The end of the first of the longest runs. A NaN equals nothing, so it is a run of its own.
Value end_of_longest_run(Value sorted) {
  const int last = sorted.rank() - 1;
  const Value at = iota(sorted.graph(), sorted.size(last));
  const Value is_start = ne(sorted, take(sorted, last, maximum(at - 1, 0)));
  const Value run_starts = scan(Combiner::kMax, where(is_start, at, 0), last);
  return arg_reduce(Combiner::kMax, at - run_starts, last);
}

// The chosen element of each line of the last dimension, and its position.
Values chosen_in_order(Value lines, PlaceInOrder place) {
  const int last = lines.rank() - 1;
  const Value order = sorted_positions(lines, last, false, lines.size(last));
  const Value position = gather(order, last, place(gather(lines, last, order)));
  return {gather(lines, last, position), position};
}

std::function<Outputs(Call&)> order_statistic(PlaceInOrder place) {
  return [place](Call& call) {
    const Value x = at_least_vector(call.self());
    const int dim = call.dim();
    Values results = chosen_in_order(move_dim(x, dim, x.rank() - 1), place);
    for (Value& result : results) {
      const Shape kept = call.self().rank() == 0 ? Shape() : with_size(x.shape(), dim, 1);
      result = apply_keepdim(call, reshape(result, kept), {dim});
    }
    return results;
  };
}

Value median_of_all_numbers(Call& call) {
  const Value x = flatten(call.self());
  if (x.size(0) == 0) return full(call.graph(), x.dtype(), {}, std::nan(""));
  return reshape(chosen_in_order(x, middle_of_numbers)[0], {});
}

}  // namespace

OpRows order_statistic_ops() {
  return {
      {"nanmedian(self)", median_of_all_numbers},
      {"nanmedian.dim(self, dim, keepdim=False)", order_statistic(middle_of_numbers)},
      {"mode(self, dim=-1, keepdim=False)", order_statistic(end_of_longest_run)},
  };
}

}  // namespace rushlight::aten
