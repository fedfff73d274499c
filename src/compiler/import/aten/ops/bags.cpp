// EmbeddingBag: looks rows up, and reduces each group of them.
#include "compiler/import/aten/call.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/ordering.h"
#include "compiler/ops/reductions.h"

namespace rushlight::aten {
namespace {

enum class Mode : uint8_t { kSum, kMean, kMax };

// The bag of each index, or `bags` for one that is in none.
Value bag_of_each(const Call& call, Value indices, const SymInt& bags) {
  const Value starts = call.tensor("offsets", DType::kI64);
  const SymInt& count = indices.size(0);
  // Taken in order with 0 before and the count after, no offset may be below the one before it.
  const Value before = pad(starts, 0, 1, 0, 0);
  const Value after = pad(starts, 0, 0, 1, count);
  const Value is_wrong = lt(after, before);
  call.require(1 - call.scope().read_integer(reduce(Combiner::kSum, is_wrong, {0})),
               "embedding_bag: expected offsets that rise from 0 to at most {}", {count});
  const Value bag = search(starts, iota(call.graph(), count), true) - 1;
  if (!call.has("padding_idx")) return bag;
  // The public op counts a negative index from the end. To the internal ones it means none.
  SymInt padding = call.size("padding_idx");
  if (call.node().target.starts_with("aten.embedding_bag")) {
    padding = padding + less(padding, 0) * call.tensor("weight").size(0);
  }
  return where(eq(indices, padding), bags, bag);
}

Outputs embedding_bag(Call& call) {
  const Value indices = flatten(call.tensor("indices", DType::kI64));
  const SymInt bags = call.tensor("offsets").size(0) - call.integer("include_last_offset");
  const Value bag = bag_of_each(call, indices, bags);
  Value rows = widened(take(call.tensor("weight"), 0, indices));
  if (call.has("per_sample_weights")) {
    rows = rows * unsqueeze(call.tensor("per_sample_weights", rows.dtype()), 1);
  }
  const auto collect = [&](Value x, Combiner combiner) {
    Value base = full(call.graph(), x.dtype(), {bags + 1, x.size(1)}, 0);
    if (combiner == Combiner::kMax) base = put(base, 0, bag, x);  // An empty bag gives zeros.
    return slice(put(base, 0, bag, x, combiner), 0, 0, bags);
  };
  const auto mode = static_cast<Mode>(call.integer("mode"));
  Value result = collect(rows, mode == Mode::kMax ? Combiner::kMax : Combiner::kSum);
  if (mode == Mode::kMean) {
    const Value ones = full(call.graph(), rows.dtype(), {indices.size(0), 1}, 1);
    result = result / maximum(collect(ones, Combiner::kSum), 1);
  }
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
