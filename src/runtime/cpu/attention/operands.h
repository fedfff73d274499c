// What the prefill and decode attention kernels share: their operands and masking.
#pragma once

#include <algorithm>
#include <cmath>

#include "runtime/cpu/elementwise/copy.h"
#include "runtime/cpu/simd/integers.h"
#include "runtime/cpu/simd/quantize.h"
#include "runtime/cpu/step.h"

RUSHLIGHT_BEGIN_ISA

/// The rows of one head of q, k, v, the mask or the output.
template <class T>
Matrix<T> head_of(const TensorView& tensor, int64_t batch, int64_t head) {
  return {tensor.as<T>() + batch * tensor.strides[0] + head * tensor.strides[1], tensor.strides[2],
          tensor.strides[3]};
}

RUSHLIGHT_INLINE Vec read_floats(const auto& lanes, const int8_t* from) {
  return read_int8(lanes, from);
}

void prefetch_rows(const TensorView& tensor, int64_t batch, int64_t head, Range rows);

/// One past the last true entry of a bool mask's row between `begin` and `end`, or else `begin`.
int64_t end_of_unmasked(const uint8_t* row, int64_t stride, int64_t begin, int64_t end);

class AttentionStep : public Step {
 public:
  /// Reduces `valid_keys_` to exclude trailing keys that a bool mask hides from every query.
  Status begin(Scratch& scratch) override;

 protected:
  explicit AttentionStep(const Op::AnyAttention& op);
  ~AttentionStep() = default;

  /// How many keys a query sees, but for the mask. It may be negative.
  int64_t seen_keys(int64_t query) const {
    return is_causal_ ? std::min(valid_keys_, query + causal_offset_ + 1) : valid_keys_;
  }

  /// Whether all the queries of each head have the same row of the mask, as with padding.
  bool masks_queries_alike() const;

  /// One query's additive mask from `key` on, as contiguous floats. It may be built in `buffer`.
  const float* bias_of(int64_t batch, int64_t head, int64_t query, int64_t key, int64_t count,
                       float* __restrict buffer) const;

  const TensorView& q_;
  const TensorView& k_;
  const TensorView& v_;
  const TensorView& k_scales_;  // These two are only for int8.
  const TensorView& v_scales_;
  const TensorView* mask_;
  const TensorView& out_;
  float scale_;
  float masked_row_;
  bool is_causal_;
  int64_t causal_offset_;
  const int64_t max_keys_;
  int64_t valid_keys_;
  int64_t group_;  // Query heads per key head.
};

/// For few queries, which would leave most of a tile idle.
Step& plan_decoding(const Op::AnyAttention& op, Planner& planner);

RUSHLIGHT_END_ISA
