// Sorting, selecting by rank, and what a search in sorted data gives.
#include <cmath>

#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/ordering.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

using enum Combiner;

constexpr bool kAscending = false;
constexpr bool kAfterEquals = true;

// The values and positions of the first `count` in order. Every sort is stable.
Values first_in_order(Value x, int dim, bool is_descending,
                      const std::optional<SymInt>& count = {}) {
  const Value lines = at_least_vector(x);
  const Value positions =
      sorted_positions(lines, dim, is_descending, count.value_or(lines.size(dim)));
  const Shape shape = x.rank() == 0 ? Shape() : positions.shape();
  return {reshape(gather(lines, dim, positions), shape), reshape(positions, shape)};
}

Values sort(Call& call) { return first_in_order(call.self(), call.dim(), call.flag("descending")); }

// The element at `place` in ascending order and its position, each with size 1 in `dim`.
Values ranked(Value x, int dim, const SymInt& place) {
  const Value position = slice(sorted_positions(x, dim, kAscending, place + 1), dim, place, 1);
  return {gather(x, dim, position), position};
}

// The lower of the two middle elements, or the first NaN if there is one.
Values median_along(Value x, int dim) {
  Value position = ranked(x, dim, floor_div(x.size(dim) - 1, 2))[1];
  if (is_float(x.dtype())) {
    position = where(reduce(kSum, ne(x, x), {dim}), arg_reduce(kMax, x, dim), position);
  }
  return {gather(x, dim, position), position};
}

Values as_reduction(const Call& call, Values results) {
  for (Value& result : results) {
    result =
        call.self().rank() == 0 ? reshape(result, {}) : apply_keepdim(call, result, {call.dim()});
  }
  return results;
}

Value median_of_all(Call& call) {
  const Value x = flatten(call.self());
  if (x.size(0) == 0) return full(call.graph(), x.dtype(), {}, std::nan(""));
  return reshape(median_along(x, 0)[0], {});
}

std::function<Outputs(Call&)> search_in(std::string_view name) {
  return [name](Call& call) {
    const DType common = call.promoted_dtype(name, "self");
    Value sorted = call.tensor(name, common);
    if (call.has("sorter")) sorted = gather(sorted, sorted.rank() - 1, call.tensor("sorter"));
    const bool after_equals =
        call.flag("right") || (call.has("side") && call.text("side") == "right");
    return cast(search(sorted, call.tensor("self", common), after_equals), call.result_dtype());
  };
}

std::function<Outputs(Call&)> is_in(std::string_view sought, std::string_view among) {
  return [=](Call& call) {
    const DType common = call.promoted_dtype(sought, among);
    const Value x = call.tensor(sought, common);
    const Value sorted = first_in_order(flatten(call.tensor(among, common)), 0, kAscending)[0];
    const Value has_equal = lt(search(sorted, x, !kAfterEquals), search(sorted, x, kAfterEquals));
    const Value is_found = has_equal & eq(x, x);
    return call.flag("invert") ? ~is_found : is_found;
  };
}

// 0, 1, 2, ..., each as often as `counts` says.
Value repeated_positions(const Call& call, Value counts) {
  counts = cast(counts, DType::kI64);
  const Value any_negative = reduce(kSum, lt(counts, 0), {0});
  call.require(1 - call.scope().read_integer(any_negative), "expected repeats of at least 0");
  SymInt total = call.scope().read_integer(maximum(reduce(kSum, counts, {0}), 0), {0, INT64_MAX});
  if (call.has("output_size")) {
    const SymInt stated = call.size("output_size");
    call.require(equal(total, stated), "expected repeats that add up to {}, found {}",
                 {stated, total});
    total = stated;
  }
  return search(scan(kSum, counts, 0), iota(call.graph(), total), kAfterEquals);
}

Value repeat_by_counts(Call& call) {
  const Value x = call.has("dim") ? at_least_vector(call.self()) : flatten(call.self());
  const int dim = call.has("dim") ? call.dim() : 0;
  return take(x, dim, repeated_positions(call, expand(call.tensor("repeats"), {x.size(dim)})));
}

// One row for each run of equal rows, the run of each row, and the length of each run.
Values runs_of(const Call& call, Value rows) {
  const SymInt& size = rows.size(0);
  const SymInt pairs = max(size - 1, 0);
  const Value changes = reduce(kSum, ne(slice(rows, 0, 1, pairs), slice(rows, 0, 0, pairs)), {1});
  const Value is_start = pad(flatten(changes), 0, size - pairs, 0, 1);
  const Value starts = nonzero_positions(call, is_start);
  const Value ends = slice(pad(starts, 0, 0, 1, size), 0, 1, starts.size(0));
  return {take(rows, 0, starts), scan(kSum, cast(is_start, DType::kI64), 0) - 1, ends - starts};
}

// Dictionary order comes from a stable sort by each column in turn, from the last to the first.
Value order_of_rows(Value rows) {
  constexpr int64_t kMaxColumns = 256;
  if (!rows.size(1).is_constant() || rows.size(1).value() > kMaxColumns) {
    fail("expected slices of a fixed size of at most {} elements, found {}", kMaxColumns,
         to_string(rows.size(1)));
  }
  Value order = iota(rows.graph(), rows.size(0));
  for (int64_t column = rows.size(1).value(); column-- > 0;) {
    const Value keys = take(select(rows, 1, column), 0, order);
    order = take(order, 0, sorted_positions(keys, 0, kAscending, rows.size(0)));
  }
  return order;
}

// Of elements, or with a "dim" of whole slices.
std::function<Outputs(Call&)> unique(bool sorts_first) {
  return [sorts_first](Call& call) {
    const bool has_dim = call.has("dim");
    const Value x =
        has_dim ? move_dim(at_least_vector(call.self()), call.dim(), 0) : flatten(call.self());
    const Shape each = part_of(x.shape(), 1, x.rank());
    const Value rows = reshape(x, {x.size(0), product(each)});
    const Value order = sorts_first ? order_of_rows(rows) : Value();
    Values results = runs_of(call, order ? take(rows, 0, order) : rows);
    results[0] = move_dim(reshape(results[0], joined({results[0].size(0)}, each)), 0,
                          has_dim ? call.dim() : 0);
    if (order) results[1] = scatter(order, 0, order, results[1]);
    if (!has_dim) results[1] = reshape(results[1], call.self().shape());
    // A result that was not asked for is empty, though the trace may give it a shape.
    for (size_t i = 1; i < results.size(); ++i) {
      const std::vector<RecordedSize>& recorded = call.result_meta(i).sizes;
      if (recorded.size() == 1 && recorded[0].hint == 0) results[i] = iota(call.graph(), 0);
    }
    return results;
  };
}

}  // namespace

OpRows sorting_ops() {
  const auto argsort = [](Call& c) { return sort(c)[1]; };
  return {
      {"sort(self, dim=-1, descending=False)", sort},
      {"sort.stable(self, stable, dim=-1, descending=False)", sort},
      {"argsort(self, dim=-1, descending=False)", argsort},
      {"argsort.stable(self, stable, dim=-1, descending=False)", argsort},
      {"msort(self)", [](Call& c) { return first_in_order(c.self(), 0, kAscending)[0]; }},
      {"topk(self, k, dim=-1, largest=True, sorted=True)",
       [](Call& c) { return first_in_order(c.self(), c.dim(), c.flag("largest"), c.size("k")); }},
      {"kthvalue(self, k, dim=-1, keepdim=False)",
       [](Call& c) {
         return as_reduction(c, ranked(at_least_vector(c.self()), c.dim(), c.size("k") - 1));
       }},
      {"median(self)", median_of_all},
      {"median.dim(self, dim, keepdim=False)",
       [](Call& c) { return as_reduction(c, median_along(at_least_vector(c.self()), c.dim())); }},
      {"searchsorted.Tensor searchsorted.Scalar(sorted_sequence, self, out_int32=False, "
       "right=False, side=None, sorter=None)",
       search_in("sorted_sequence")},
      {"bucketize.Tensor bucketize.Scalar(self, boundaries, out_int32=False, right=False)",
       search_in("boundaries")},
      {"isin.Tensor_Tensor(elements, test_elements, assume_unique=False, invert=False)",
       is_in("elements", "test_elements")},
      {"isin.Tensor_Scalar(elements, test_element, assume_unique=False, invert=False)",
       is_in("elements", "test_element")},
      {"isin.Scalar_Tensor(element, test_elements, assume_unique=False, invert=False)",
       is_in("element", "test_elements")},
      {"repeat_interleave.Tensor(repeats, output_size=None)",
       [](Call& c) { return cast(repeated_positions(c, flatten(c.self())), c.result_dtype()); }},
      {"repeat_interleave.self_Tensor(self, repeats, dim=None, output_size=None)",
       repeat_by_counts},
      {"_unique2(self, sorted=True, return_inverse=False, return_counts=False)", unique(true)},
      {"unique_dim(self, dim, sorted=True, return_inverse=False, return_counts=False)",
       unique(true)},
      {"unique_consecutive(self, return_inverse=False, return_counts=False, dim=None)",
       unique(false)},
  };
}

}  // namespace rushlight::aten
