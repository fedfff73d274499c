// Reductions and running totals.
#include "compiler/import/aten/ops/reductions.h"

#include <algorithm>

#include "compiler/import/aten/ops/views.h"
#include "compiler/ops/reductions.h"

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
std::function<Outputs(Call&)> truth_reduction(Combiner combiner) {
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
      {"mean(self, dtype=None)", reduction(kMean), kEachPart},
      {"mean.dim(self, dim, keepdim=False, dtype=None)", reduction(kMean), kEachPart},
      {"prod(self, dtype=None)", reduction(kProduct)},
      {"prod.dim_int(self, dim, keepdim=False, dtype=None)", reduction(kProduct)},
      {"max(self)", reduction(kMax)},
      {"min(self)", reduction(kMin)},
      {"amax(self, dim=[], keepdim=False)", reduction(kMax)},
      {"amin(self, dim=[], keepdim=False)", reduction(kMin)},
      {"max.dim(self, dim, keepdim=False)", extreme_and_position(kMax)},
      {"min.dim(self, dim, keepdim=False)", extreme_and_position(kMin)},
      {"argmax(self, dim=None, keepdim=False)", position_of(kMax)},
      {"argmin(self, dim=None, keepdim=False)", position_of(kMin)},
      {"any(self)", truth_reduction(kSum)},
      {"all(self)", truth_reduction(kProduct)},
      {"any.dim(self, dim, keepdim=False)", truth_reduction(kSum)},
      {"all.dim(self, dim, keepdim=False)", truth_reduction(kProduct)},
      {"any.dims(self, dim=None, keepdim=False)", truth_reduction(kSum)},
      {"all.dims(self, dim=None, keepdim=False)", truth_reduction(kProduct)},
      {"cumsum(self, dim, dtype=None)", running(kSum), kEachPart},
      {"cumprod(self, dim, dtype=None)", running(kProduct)},
  };
}

}  // namespace rushlight::aten
