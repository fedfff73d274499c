// Reading and writing by tensors of positions.
#include "compiler/ops/indexing.h"

#include <algorithm>

#include "compiler/error.h"
#include "compiler/import/aten/ops/views.h"

namespace rushlight::aten {
namespace {

Value index_select(Call& call) {
  const Value taken = take(at_least_vector(call.self()), call.dim(), flatten(call.tensor("index")));
  return call.self().rank() == 0 ? reshape(taken, {}) : taken;
}

Value gather_along(Call& call) {
  const Value positions = call.tensor("index");
  if (product(positions.shape()) == 0)
    return full(call.graph(), call.result_dtype(), positions.shape(), 0);
  return reshape(gather(at_least_vector(call.self()), call.dim(), at_least_vector(positions)),
                 positions.shape());
}

// x[i, j, ...] as one lookup: the indexed dimensions are joined into `dim` of `rows`.
struct AdvancedIndex {
  Dims order;  // Brings the indexed dimensions together.
  Value rows;
  int dim = 0;
  Value positions;
};

AdvancedIndex advanced_index(Value x, const Values& indices) {
  Dims indexed;
  for (int dim = 0; dim < std::ssize(indices); ++dim) {
    if (!indices[dim]) continue;
    if (size_of(indices[dim].dtype()) == 1) fail("indexing by a mask is not supported");
    indexed.push_back(dim);
  }
  if (indexed.empty() || indexed.back() >= x.rank())
    fail("expected from 1 to {} indices", x.rank());

  // The result has the new dimensions where the indexed ones were if those are adjacent, else
  // first.
  const int count = static_cast<int>(indexed.size());
  AdvancedIndex result = {.order = row_major(x.rank()), .dim = indexed[0]};
  if (indexed.back() - indexed[0] >= count) {
    std::ranges::stable_partition(result.order,
                                  [&](int dim) { return std::ranges::count(indexed, dim) > 0; });
    result.dim = 0;
  }
  const Value grouped = permute(x, result.order);
  const Shape front =
      joined(part_of(grouped.shape(), 0, result.dim), {product(permuted(x.shape(), indexed))});
  result.rows =
      reshape(grouped, joined(front, part_of(grouped.shape(), result.dim + count, x.rank())));
  if (count == 1) {
    result.positions = cast(indices[indexed[0]], DType::kI64);
    return result;
  }
  for (const int dim : indexed) {
    // A lookup in 0, 1, 2, ... wraps a negative index and checks it against its own dimension.
    const Value checked = take(iota(x.graph(), x.size(dim)), 0, indices[dim], true);
    result.positions = result.positions ? result.positions * x.size(dim) + checked : checked;
  }
  return result;
}

Value index(Call& call) {
  const AdvancedIndex lookup = advanced_index(call.self(), call.tensors("indices"));
  return take(lookup.rows, lookup.dim, lookup.positions, true);
}

}  // namespace

OpRows indexing_ops() {
  return {
      {"embedding(weight, indices, padding_idx=-1, scale_grad_by_freq=False, sparse=False)",
       [](Call& c) { return take(c.tensor("weight"), 0, c.tensor("indices")); }},
      {"index_select(self, dim, index)", index_select},
      {"gather(self, dim, index, sparse_grad=False)", gather_along},
      {"index.Tensor _unsafe_index.Tensor(self, indices)", index},
  };
}

}  // namespace rushlight::aten
