// Histograms of any number of dimensions, with even bins or given edges.
#include <cmath>

#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/interpolation.h"
#include "compiler/ops/ordering.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// The first argument as a vector of coordinates for each dimension.
Values coordinates_of(const Call& call) {
  const Value x = widened(call.self());
  if (call.node().target.starts_with("aten.histogram.")) return {flatten(x)};
  if (!x.size(-1).is_constant() || x.size(-1).value() > kMaxRank) {
    fail("expected points with a fixed number of coordinates, at most {}", kMaxRank);
  }
  Values coordinates;
  for (int64_t i = 0; i < x.size(-1).value(); ++i) {
    coordinates.push_back(flatten(select(x, x.rank() - 1, i)));
  }
  return coordinates;
}

// The lowest and the highest edge in dimension `dim`, in float64. They are 0 and 1 for no points.
std::pair<Value, Value> outer_edges(const Call& call, Value x, size_t dim) {
  const auto number = [&](double value) { return full(call.graph(), DType::kF64, {}, value); };
  if (call.has("range")) {
    const std::vector<double> range = call.reals("range");
    return {number(range.at(2 * dim)), number(range.at(2 * dim + 1))};
  }
  const auto extreme = [&](Combiner combiner, int if_empty) {
    const Value some = pad(x, 0, 0, equal(x.size(0), 0), if_empty);
    return cast(reshape(reduce(combiner, some, {0}), {}), DType::kF64);
  };
  return {extreme(Combiner::kMin, 0), extreme(Combiner::kMax, 1)};
}

Values even_edges(const Call& call, const Values& coordinates) {
  const Shape counts = call.sizes("bins", static_cast<int>(coordinates.size()));
  Values edges;
  for (size_t dim = 0; dim < coordinates.size(); ++dim) {
    const auto [low, high] = outer_edges(call, coordinates[dim], dim);
    call.require(
        call.scope().read_integer(lt(maximum(abs(low), abs(high)), HUGE_VAL) & le(low, high)),
        "expected a histogram's range to be finite and in order");
    const Value margin = cast(eq(low, high), DType::kF64) * 0.5;
    const DType dtype = coordinates[dim].dtype();
    const Value spaced =
        evenly_spaced(cast(low - margin, dtype), cast(high + margin, dtype), counts[dim] + 1);
    edges.push_back(cast(spaced, call.self().dtype()));
  }
  return edges;
}

Values given_edges(const Call& call) {
  return call.is_tensor("bins") ? Values{call.tensor("bins")} : call.tensors("bins");
}

Value bin_among_any(Value edges, Value x) {
  return search(slice(edges, 0, 1, edges.size(0) - 2), x, true);
}

// Division gives the bin or its neighbour, and the edges themselves decide which.
Value bin_among_even(Value edges, Value x) {
  const SymInt count = edges.size(0) - 1;
  const Value low = select(edges, 0, 0);
  const Value guess =
      cast(clipped((x - low) / (select(edges, 0, count) - low) * count, count), DType::kI64);
  const Value is_below = lt(x, take(edges, 0, guess));
  const Value is_above = le(take(slice(edges, 0, 1, count), 0, guess), x);
  return minimum(guess - cast(is_below, DType::kI64) + cast(is_above, DType::kI64), count - 1);
}

// Each bin holds its lower edge, and the last also its upper one.
Value count_in_bins(const Call& call, const Values& coordinates, const Values& edges,
                    bool is_even) {
  const Value first = coordinates.at(0);
  Value slots = full(call.graph(), DType::kI64, first.shape(), 0);
  Value is_inside = full(call.graph(), DType::kBool, first.shape(), 1);
  Shape shape;
  for (size_t dim = 0; dim < coordinates.size(); ++dim) {
    const Value x = coordinates[dim];
    const Value bounds = widened(edges.at(dim));
    const SymInt count = shape.emplace_back(bounds.size(0) - 1);
    is_inside = is_inside & le(select(bounds, 0, 0), x) & le(x, select(bounds, 0, count));
    slots = slots * count + (is_even ? bin_among_even : bin_among_any)(bounds, x);
  }
  // What is out of range goes to one more bin, which is dropped.
  const SymInt total = product(shape);
  // Counts are integers, since a float stops growing once 1 is less than its rounding error.
  const Value weights = call.has("weight") ? flatten(widened(call.tensor("weight")))
                                           : full(call.graph(), DType::kI64, first.shape(), 1);
  const Value sums = scatter(full(call.graph(), weights.dtype(), {total + 1}, 0), 0,
                             where(is_inside, slots, total), weights, Combiner::kSum);
  Value result = cast(reshape(slice(sums, 0, 0, total), shape), first.dtype());
  if (call.flag("density")) {
    result = result / reduce(Combiner::kSum, result, row_major(result.rank()));
    for (const int dim : row_major(result.rank())) {
      const Value bounds = widened(edges[dim]);
      const Value widths = slice(bounds, 0, 1, shape[dim]) - slice(bounds, 0, 0, shape[dim]);
      result = result / along(widths, dim, result.rank());
    }
  }
  return cast(result, call.result_dtype());
}

// The public ops also give the edges.
std::function<Outputs(Call&)> histogram(bool is_even) {
  return [is_even](Call& call) {
    const Values coordinates = coordinates_of(call);
    const Values edges = is_even ? even_edges(call, coordinates) : given_edges(call);
    Values results = {count_in_bins(call, coordinates, edges, is_even)};
    if (call.result_count() > 1) results.insert(results.end(), edges.begin(), edges.end());
    return results;
  };
}

}  // namespace

OpRows histogram_ops() {
  constexpr bool kIsEven = true;
  return {
      {"histogram.bin_ct(self, bins=100, range=None, weight=None, density=False)",
       histogram(kIsEven)},
      {"histogramdd histogramdd.int_bins _histogramdd_from_bin_cts(self, bins, range=None, "
       "weight=None, density=False)",
       histogram(kIsEven)},
      {"histogram.bins_tensor _histogramdd_from_bin_tensors(self, bins, weight=None, "
       "density=False)",
       histogram(!kIsEven)},
      {"histogramdd.TensorList_bins(self, bins, range=None, weight=None, density=False)",
       histogram(!kIsEven)},
      {"_histogramdd_bin_edges(self, bins, range=None, weight=None, density=False)",
       [](Call& c) { return even_edges(c, coordinates_of(c)); }},
  };
}

}  // namespace rushlight::aten
