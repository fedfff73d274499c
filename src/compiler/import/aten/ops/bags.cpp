// EmbeddingBag: looks rows up, and reduces each group of them.
#include <cmath>

#include "compiler/import/aten/ops/loops.h"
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
  const Value weight = call.tensor("weight");
  const DType dtype = compute_dtype(weight.dtype());
  Values read = {weight, indices, bag};
  if (call.has("per_sample_weights")) read.push_back(call.tensor("per_sample_weights", dtype));
  const auto mode = static_cast<Mode>(call.integer("mode"));
  const auto collect = [&](const Chunk& chunk, const Values& now, const Values& in) {
    Value rows = widened(take(in[0], 0, chunk.of(in[1])));
    if (in.size() > 3) rows = rows * unsqueeze(chunk.of(in[3]), 1);
    Value slots = chunk.of(in[2]);
    if (chunk.first_new != chunk.start) {
      const Value is_repeat = lt(iota(rows.graph(), chunk.length), chunk.first_new - chunk.start);
      slots = where(is_repeat, bags, slots);
    }
    return Values{
        put(now[0], 0, slots, rows, mode == Mode::kMax ? Combiner::kMax : Combiner::kSum)};
  };
  const SymInt& count = indices.size(0);
  const Chunks chunks = chunks_within(count, weight.size(1) + 2, count + bags * weight.size(1));
  const Value blank =
      full(call.graph(), dtype, {bags + 1, weight.size(1)}, mode == Mode::kMax ? -HUGE_VAL : 0);
  Value result = slice(for_each_chunk(call, chunks, {blank}, read, collect)[0], 0, 0, bags);
  if (mode != Mode::kSum) {
    const Value none = full(call.graph(), dtype, {bags + 1, 1}, 0);
    const Value ones = full(call.graph(), dtype, {count, 1}, 1);
    const Value sizes = slice(put(none, 0, bag, ones, Combiner::kSum), 0, 0, bags);
    // An empty bag gives zeros.
    result = mode == Mode::kMean ? result / maximum(sizes, 1) : where(lt(0, sizes), result, 0);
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
