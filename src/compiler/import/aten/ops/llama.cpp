// The ops that ExecuTorch's language models call for attention, caches and packed embeddings.
#include <cmath>

#include "compiler/import/aten/call.h"
#include "compiler/import/aten/formula.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/indexing.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// q is [B, H, S, D], and k and v are whole caches [B, G, T, D].
Value attend_to_cache(const Call& call, Value q, Value k, Value v) {
  if (call.real("drpout_p") != 0) fail("dropout is not supported");
  const SymInt start = call.size("start_pos");
  Values inputs = {widened(q), widened(k), widened(v)};
  SymInt valid = start + q.size(2);
  if (call.has("attn_mask")) {
    valid = k.size(2);
    inputs.push_back(
        expand(call.tensor("attn_mask", inputs[0].dtype()), with_size(q.shape(), 3, valid)));
  } else {
    call.require(less_equal(0, start) * less_equal(valid, k.size(2)),
                 "positions {} to {} do not fit a cache of {}", {start, valid - 1, k.size(2)});
  }
  const double scale = call.has("scale") ? call.real("scale")
                                         : 1 / std::sqrt(static_cast<double>(q.size(3).value()));
  const Value result = call.graph().add(
      kAttention, inputs, {SymInt(call.flag("is_causal")), start, valid, scale, 0.0, SymInt(0)});
  return cast(result, call.result_dtype());
}

Value heads_first(Value x) {
  if (x.rank() != 4) fail("expected a tensor of rank 4, found rank {}", x.rank());
  return transpose(x, 1, 2);
}

Value attend(const Call& call, std::string_view keys, std::string_view values) {
  const Value q = heads_first(call.self());
  const Value k = heads_first(call.tensor(keys));
  return transpose(attend_to_cache(call, q, k, heads_first(call.tensor(values))), 1, 2);
}

void append(const Call& call, std::string_view part, std::string_view cache) {
  call.write(cache, update_slice(call.tensor(cache), call.tensor(part), 1, call.size("start_pos")));
}

Value attend_in_int8(Call& call) {
  const bool has_heads_first = call.flag("is_seq_at_dim_2");
  Values operands;
  for (const std::string name : {"query", "key", "value"}) {
    const Value zero_points = call.tensor(name.substr(0, 1) + "_zero_points", DType::kF32);
    const Value integers = call.tensor(name, DType::kF32) - zero_points;
    const Value x = integers * call.tensor(name.substr(0, 1) + "_scales", DType::kF32);
    operands.push_back(has_heads_first ? transpose(heads_first(x), 1, 2) : heads_first(x));
  }
  const Value result = attend_to_cache(call, operands[0], operands[1], operands[2]);
  return has_heads_first ? result : transpose(result, 1, 2);
}

// The ops that write to a cache must return something.
Value nothing(const Call& call) {
  return full(call.graph(), call.result_dtype(), example_layout(call.result_meta()).sizes, 0);
}

Value append_at_indices(Call& call) {
  const Value part = call.self();
  const Value indices = call.tensor("indices");
  const Value positions = expand(reshape(indices, joined(indices.shape(), {1, 1})), part.shape());
  call.write("cache", scatter(call.tensor("cache"), 1, positions, part));
  return nothing(call);
}

// Packed values are stored plus half their range. In 4 bits, a byte's first is its high half.
template <int kBits>
Value packed_embedding(Call& call) {
  const Value indices = call.tensor("indices");
  const auto rows = [&](std::string_view name) {
    const Value table = call.tensor(name);
    return take(table.rank() == 1 ? unsqueeze(table, 1) : table, 0, flatten(indices));
  };
  Value integers = rows("weight");
  if (kBits < 8) {
    const Value place = cast(iota(call.graph(), 8 / kBits) * kBits, integers.dtype());
    const Value shifted =
        apply(ScalarOp::kShiftRight, {unsqueeze(integers, 2), kBits == 4 ? 4 - place : place});
    integers = cast(shifted & ((1 << kBits) - 1), DType::kF32) - (1 << (kBits - 1));
  }
  const Value scales = unsqueeze(widened(rows("weight_scales")), 2);
  const SymInt width = product(part_of(integers.shape(), 1, integers.rank()));
  integers = reshape(cast(integers, scales.dtype()),
                     with_size(scales.shape(), 2, floor_div(width, scales.size(1))));
  if (call.has("weight_zero_points"))
    integers = integers - unsqueeze(cast(rows("weight_zero_points"), scales.dtype()), 2);
  return cast(reshape(integers * scales, joined(indices.shape(), {width})), call.result_dtype());
}

}  // namespace

OpRows llama_ops() {
  return {
      {"llama::custom_sdpa.default(query, key, value, start_pos, attn_mask=None, drpout_p=0.0, "
       "is_causal=False, scale=None)",
       [](Call& c) { return attend(c, "key", "value"); }},
      {"llama::sdpa_with_kv_cache.default(query, key, value, key_cache, value_cache, start_pos, "
       "seq_len, attn_mask=None, drpout_p=0.0, is_causal=False, scale=None)",
       [](Call& c) {
         append(c, "key", "key_cache");
         append(c, "value", "value_cache");
         return attend(c, "key_cache", "value_cache");
       }},
      {"llama::custom_quantized_sdpa.default(query, key, value, start_pos, attn_mask=None, "
       "drpout_p=0.0, is_causal=False, scale=None, q_zero_points=None, q_scales=None, "
       "k_zero_points=None, k_scales=None, v_zero_points=None, v_scales=None, "
       "is_seq_at_dim_2=False)",
       attend_in_int8},
      {"llama::update_cache.default(value, cache, start_pos)",
       [](Call& c) {
         append(c, "value", "cache");
         return nothing(c);
       }},
      {"llama::update_cache_with_indices.default(value, cache, start_pos, indices)",
       append_at_indices},
      {"quantized_decomposed::embedding_byte.default quantized_decomposed::embedding_byte.dtype"
       "(weight, weight_scales, weight_zero_points, weight_quant_min, weight_quant_max, indices, "
       "dtype=None)",
       packed_embedding<8>},
      {"quantized_decomposed::embedding_4bit.default quantized_decomposed::embedding_4bit.dtype"
       "(weight, weight_scales, weight_zero_points, weight_quant_min, weight_quant_max, indices, "
       "dtype=None)",
       packed_embedding<4>},
      {"quantized_decomposed::embedding_2bit.default quantized_decomposed::embedding_2bit.dtype"
       "(weight, weight_scales, weight_zero_points, weight_quant_min, weight_quant_max, indices, "
       "dtype=None)",
       packed_embedding<2>},
  };
}

}  // namespace rushlight::aten
