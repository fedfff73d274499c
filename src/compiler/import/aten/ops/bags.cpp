// EmbeddingBag: looks rows up, and reduces each group of them.
#include "compiler/import/aten/call.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/bag.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// Where each bag starts, and then where the last one ends.
Value bag_bounds(const Call& call, const SymInt& count) {
  const Value starts = call.tensor("offsets", DType::kI64);
  // Taken in order with 0 before and the count after, no offset may be below the one before it.
  const Value before = pad(starts, 0, 1, 0, 0);
  const Value after = pad(starts, 0, 0, 1, count);
  const Value is_wrong = lt(after, before) | ne(slice(after, 0, 0, 1), 0);
  call.require(1 - call.scope().read_integer(reduce(Combiner::kSum, is_wrong, {0})),
               "embedding_bag: expected offsets that rise from 0 to at most {}", {count});
  return call.flag("include_last_offset") ? starts : after;
}

SymInt padding_row(const Call& call) {
  if (!call.has("padding_idx")) return -1;
  // The public op counts a negative index from the end. To the internal ones it means none.
  const SymInt padding = call.size("padding_idx");
  if (!call.node().target.starts_with("aten.embedding_bag")) return max(padding, -1);
  return padding + less(padding, 0) * call.tensor("weight").size(0);
}

Outputs embedding_bag(Call& call) {
  constexpr Combiner kModes[] = {Combiner::kSum, Combiner::kMean, Combiner::kMax};
  const int64_t mode = call.integer("mode");
  if (mode < 0 || mode > 2) fail("expected mode to be 0, 1 or 2, found {}", mode);
  const Value indices = flatten(call.tensor("indices", DType::kI64));
  const Value table = call.tensor("weight");
  const Value weights = call.has("per_sample_weights")
                            ? call.tensor("per_sample_weights", compute_dtype(table.dtype()))
                            : Value();
  const Value bounds = bag_bounds(call, indices.size(0));
  const Value result = bag(table, indices, bounds, weights, kModes[mode], padding_row(call));
  // The other three results serve only the backward pass.
  return {cast(result, call.result_dtype()), Item(), Item(), Item()};
}

}  // namespace

#define BAG_PARAMETERS                                                         \
  "weight, indices, offsets, scale_grad_by_freq=False, mode=0, sparse=False, " \
  "per_sample_weights=None, include_last_offset=False"

OpRows bag_ops() {
  return {
      {"embedding_bag(" BAG_PARAMETERS ")", embedding_bag},
      {"_embedding_bag _embedding_bag_forward_only(" BAG_PARAMETERS ", padding_idx=-1)",
       embedding_bag},
      {"embedding_bag.padding_idx(weight, indices, offsets, scale_grad_by_freq, mode, sparse, "
       "per_sample_weights, include_last_offset, padding_idx)",
       embedding_bag},
  };
}

}  // namespace rushlight::aten
