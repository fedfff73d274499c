// Reductions and running totals.
#include "compiler/ops/reductions.h"

#include <algorithm>

#include "compiler/import/aten/ops/common.h"

namespace rushlight::aten {
namespace {

std::function<Outputs(Call&)> reduction(Combiner combiner) {
  return [combiner](Call& call) {
    const Dims dims = reduced_dims(call);
    return apply_keepdim(call, reduce(combiner, cast(call.self(), call.result_dtype()), dims),
                         dims);
  };
}

// On bools a sum is "any" and a product is "all". Here alone, an empty list of dims means none.
std::function<Outputs(Call&)> boolean_reduction(Combiner combiner) {
  return [combiner](Call& call) {
    const Dims dims = call.has("dim") && call.sizes("dim").empty() ? Dims() : reduced_dims(call);
    const Value result = reduce(combiner, cast(call.self(), DType::kBool), dims);
    return cast(apply_keepdim(call, result, dims), call.result_dtype());
  };
}

std::function<Outputs(Call&)> position_of(Combiner combiner) {
  return [combiner](Call& call) {
    const Value x = call.self();
    const Value position = call.has("dim") && x.rank() > 0
                               ? arg_reduce(combiner, x, call.dim())
                               : reshape(arg_reduce(combiner, flatten(x), 0), Shape(x.rank(), 1));
    return apply_keepdim(call, position, reduced_dims(call));
  };
}

std::function<Outputs(Call&)> extreme_and_position(Combiner combiner) {
  return [combiner](Call& call) {
    return Outputs{reduction(combiner)(call)[0], position_of(combiner)(call)[0]};
  };
}

std::function<Outputs(Call&)> running(Combiner combiner) {
  return [combiner](Call& call) {
    const Value x = cast(call.self(), call.result_dtype());
    return x.rank() == 0 ? x : scan(combiner, x, call.dim());
  };
}

// The position is that of the latest element that equals the extreme so far.
std::function<Outputs(Call&)> running_extreme(Combiner combiner) {
  return [combiner](Call& call) {
    const Value x = at_least_vector(call.self());
    const int dim = call.dim();
    const Value extremes = scan(combiner, x, dim);
    const Value own = along(iota(call.graph(), x.size(dim)), dim, x.rank());
    const Value positions = scan(Combiner::kMax, where(eq(x, extremes) | ne(x, x), own, 0), dim);
    return Values{reshape(extremes, call.self().shape()), reshape(positions, call.self().shape())};
  };
}

Value total(const Call& call, Value x) {
  const Dims dims = reduced_dims(call);
  return apply_keepdim(call, reduce(Combiner::kSum, cast(x, call.result_dtype()), dims), dims);
}

}  // namespace

Dims reduced_dims(const Call& call) {
  const int rank = call.self().rank();
  const Dims dims = call.has("dim") && rank > 0 ? call.dims("dim", rank) : Dims();
  return dims.empty() ? row_major(rank) : dims;
}

Value apply_keepdim(const Call& call, Value result, const Dims& dims) {
  if (call.has("keepdim") && call.flag("keepdim")) return result;
  Shape shape;
  for (const int dim : row_major(result.rank())) {
    if (std::ranges::count(dims, dim) == 0) shape.push_back(result.size(dim));
  }
  return reshape(result, shape);
}

OpRows reduction_ops() {
  using enum Combiner;
  constexpr OnComplex kEachPart = OnComplex::kEachPart;
  return {
      {"sum(self, dtype=None)", reduction(kSum), kEachPart},
      {"sum.dim_IntList(self, dim, keepdim=False, dtype=None)", reduction(kSum), kEachPart},
      {"nansum(self, dim=None, keepdim=False, dtype=None)",
       [](Call& c) { return total(c, where(eq(c.self(), c.self()), c.self(), 0)); }},
      {"count_nonzero(self, dim=None)", [](Call& c) { return total(c, ne(c.self(), 0)); }},
      {"count_nonzero.dim_IntList(self, dim)", [](Call& c) { return total(c, ne(c.self(), 0)); }},
      {"mean(self, dtype=None)", reduction(kMean), kEachPart},
      {"mean.dim(self, dim, keepdim=False, dtype=None)", reduction(kMean), kEachPart},
      {"prod(self, dtype=None)", reduction(kProduct)},
      {"prod.dim_int(self, dim, keepdim=False, dtype=None)", reduction(kProduct)},
      {"max(self)", reduction(kMax)},
      {"min(self)", reduction(kMin)},
      {"amax(self, dim=[], keepdim=False)", reduction(kMax)},
      {"amin(self, dim=[], keepdim=False)", reduction(kMin)},
      {"aminmax(self, dim=None, keepdim=False)",
       [](Call& c) { return Outputs{reduction(kMin)(c)[0], reduction(kMax)(c)[0]}; }},
      {"max.dim(self, dim, keepdim=False)", extreme_and_position(kMax)},
      {"min.dim(self, dim, keepdim=False)", extreme_and_position(kMin)},
      {"argmax(self, dim=None, keepdim=False)", position_of(kMax)},
      {"argmin(self, dim=None, keepdim=False)", position_of(kMin)},
      {"any(self)", boolean_reduction(kSum)},
      {"all(self)", boolean_reduction(kProduct)},
      {"_is_any_true(self)", boolean_reduction(kSum)},
      {"_is_all_true(self)", boolean_reduction(kProduct)},
      {"any.dim(self, dim, keepdim=False)", boolean_reduction(kSum)},
      {"all.dim(self, dim, keepdim=False)", boolean_reduction(kProduct)},
      {"any.dims(self, dim=None, keepdim=False)", boolean_reduction(kSum)},
      {"all.dims(self, dim=None, keepdim=False)", boolean_reduction(kProduct)},
      {"cumsum(self, dim, dtype=None)", running(kSum), kEachPart},
      {"cumprod(self, dim, dtype=None)", running(kProduct)},
      {"cummax(self, dim)", running_extreme(kMax)},
      {"cummin(self, dim)", running_extreme(kMin)},
  };
}

}  // namespace rushlight::aten
