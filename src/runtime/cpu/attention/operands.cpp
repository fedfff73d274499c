#include "runtime/cpu/attention/operands.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// One past the last true entry of a row between `begin` and `end`, or else `begin`.
int64_t end_of_unmasked(const uint8_t* row, int64_t stride, int64_t begin, int64_t end) {
  for (uint64_t word = 0; stride == 1 && end - begin >= 8; end -= 8) {
    __builtin_memcpy(&word, row + end - 8, sizeof word);
    if (word != 0) break;
  }
  while (end > begin && row[(end - 1) * stride] == 0) --end;
  return end;
}

// A cache that is attended over whole, under a mask, is then read only as far as it is filled.
int64_t unmasked_keys(const TensorView& mask, int64_t keys) {
  const auto distinct = [&](int dim) { return mask.strides[dim] == 0 ? 1 : mask.sizes[dim]; };
  int64_t shown = 0;
  for (int64_t head = 0; head < distinct(0) * distinct(1) && shown < keys; ++head) {
    const auto rows = head_of<const uint8_t>(mask, head / distinct(1), head % distinct(1));
    for (int64_t query = distinct(2) - 1; query >= 0 && shown < keys; --query)
      shown = end_of_unmasked(rows.at(query, 0), rows.column_stride, shown, keys);
  }
  return shown;
}

}  // namespace

AttentionStep::AttentionStep(const Op::Attention& op)
    : q_(op.q),
      k_(op.k),
      v_(op.v),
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
    for (int64_t i = 0; i < count; ++i) buffer[i] = row[i] != 0 ? 0 : -INFINITY;
  } else {
    for (int64_t i = 0; i < count; ++i) buffer[i] = row[i * stride] != 0 ? 0 : -INFINITY;
  }
  return buffer;
}

RUSHLIGHT_END_ISA
