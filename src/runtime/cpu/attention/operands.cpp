#include "runtime/cpu/attention/operands.h"

#include <cstring>

RUSHLIGHT_BEGIN_ISA

[[gnu::noinline]] void prefetch_rows(const TensorView& tensor, int64_t batch, int64_t head,
                                     Range rows) {
  const int64_t size = size_of(tensor.dtype);
  const int64_t bytes = tensor.sizes[3] * size;
  const int64_t start = batch * tensor.strides[0] + head * tensor.strides[1];
  for (int64_t i = rows.begin; i < rows.end; ++i) {
    const uintptr_t row =
        reinterpret_cast<uintptr_t>(tensor.data) + (start + i * tensor.strides[2]) * size;
    for (int64_t at = 0; at < bytes; at += kAlignment) prefetch(row + at);
  }
  __asm__ volatile("");  // GCC drops the calls of a function that only prefetches.
}

int64_t end_of_unmasked(const uint8_t* row, int64_t stride, int64_t begin, int64_t end) {
  for (uint64_t word = 0; stride == 1 && end - begin >= 8; end -= 8) {
    __builtin_memcpy(&word, row + end - 8, sizeof word);
    if (word != 0) break;
  }
  while (end > begin && row[(end - 1) * stride] == 0) --end;
  return end;
}

namespace {

int64_t distinct(const TensorView& mask, int dim) {
  return mask.strides[dim] == 0 ? 1 : mask.sizes[dim];
}

// Of all batches, without those that are only broadcast.
int64_t distinct_heads(const TensorView& mask) { return distinct(mask, 0) * distinct(mask, 1); }
int64_t distinct_head_offset(const TensorView& mask, int64_t head) {
  return head / distinct(mask, 1) * mask.strides[0] + head % distinct(mask, 1) * mask.strides[1];
}

// A cache that is attended over whole, under a mask, is then read only as far as it is filled.
int64_t unmasked_keys(const TensorView& mask, int64_t keys) {
  int64_t shown = 0;
  for (int64_t head = 0; head < distinct_heads(mask) && shown < keys; ++head) {
    const uint8_t* first = mask.as<uint8_t>() + distinct_head_offset(mask, head);
    for (int64_t query = distinct(mask, 2) - 1; query >= 0 && shown < keys; --query)
      shown = end_of_unmasked(first + query * mask.strides[2], mask.strides[3], shown, keys);
  }
  return shown;
}

}  // namespace

AttentionStep::AttentionStep(const Op::AnyAttention& op)
    : q_(op.q),
      k_(op.k),
      v_(op.v),
      k_scales_(op.k_scales),
      v_scales_(op.v_scales),
      mask_(op.mask),
      out_(op.out),
      scale_(static_cast<float>(op.scale)),
      masked_row_(static_cast<float>(op.masked_row)),
      is_causal_(op.causal),
      causal_offset_(op.causal_offset),
      max_keys_(std::clamp<int64_t>(op.valid_length, 0, k_.sizes[2])),
      group_(q_.sizes[1] / k_.sizes[1]) {}

Status AttentionStep::begin(Scratch& /*scratch*/) {
  const bool hides_keys = mask_ != nullptr && mask_->dtype == DType::kBool;
  valid_keys_ = hides_keys ? unmasked_keys(*mask_, max_keys_) : max_keys_;
  return {};
}

bool AttentionStep::masks_queries_alike() const {
  const TensorView& mask = *mask_;
  if (mask.strides[2] == 0 || max_keys_ == 0) return true;
  if (mask.strides[3] != 1) return false;
  const int64_t size = size_of(mask.dtype);
  for (int64_t head = 0; head < distinct_heads(mask); ++head) {
    const std::byte* first = mask.as<std::byte>() + distinct_head_offset(mask, head) * size;
    for (int64_t query = mask.sizes[2] - 1; query > 0; --query) {
      if (std::memcmp(first, first + query * mask.strides[2] * size, max_keys_ * size) != 0)
        return false;
    }
  }
  return true;
}

const float* AttentionStep::bias_of(int64_t batch, int64_t head, int64_t query, int64_t key,
                                    int64_t count, float* __restrict buffer) const {
  const int64_t stride = mask_->strides[3];
  if (mask_->dtype != DType::kBool) {
    const float* row = head_of<float>(*mask_, batch, head).at(query, key);
    if (stride == 1) return row;
    for (int64_t i = 0; i < count; ++i) buffer[i] = row[i * stride];
    return buffer;
  }
  const uint8_t* row = head_of<uint8_t>(*mask_, batch, head).at(query, key);
  if (stride == 1) {
    for_each_vector(count, [=](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
      const Vec shown = read_int8(lanes, reinterpret_cast<const int8_t*>(row) + i);
      lanes.write(select(shown == zeros(), splat(-INFINITY), zeros()), buffer + i);
    });
  } else {
    for (int64_t i = 0; i < count; ++i) buffer[i] = row[i * stride] != 0 ? 0 : -INFINITY;
  }
  return buffer;
}

RUSHLIGHT_END_ISA
