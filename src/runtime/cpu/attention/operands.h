// What the prefill and decode attention kernels share: their operands and masking.
#pragma once

#include <algorithm>
#include <cmath>

#include "runtime/cpu/elementwise/copy.h"
#include "runtime/cpu/simd/integers.h"
#include "runtime/cpu/simd/rows.h"
#include "runtime/cpu/step.h"

RUSHLIGHT_BEGIN_ISA

/// The block size decides the rounding, so it must not depend on the number of threads.
inline constexpr int64_t kKeyBlock = 256;
inline constexpr int64_t kScoreStride = kKeyBlock + 16;  // So that rows do not share cache sets.

/// The rows of one head of q, k, v, the mask or the output.
template <class T>
Matrix<T> head_of(const TensorView& tensor, int64_t batch, int64_t head) {
  return {tensor.as<T>() + batch * tensor.strides[0] + head * tensor.strides[1], tensor.strides[2],
          tensor.strides[3]};
}

/// The online softmax state of one query, over the keys seen so far.
struct SoftmaxState {
  float max;
  float total;  ///< The sum of e^(score - max).
};

/// Adds `bias`, unless it is null, to one query's scores, pads their last vector with -infinity,
/// and returns the maximum.
RUSHLIGHT_INLINE float mask_row(float* row, int64_t count, const float* bias) {
  const int64_t whole = count - count % kLanes;
  if (whole < count) {
    const FirstLanes last(count - whole);
    const Vec scores = load(row + whole) + (bias != nullptr ? last.read(bias + whole) : zeros());
    store(last.pad(scores, splat(-INFINITY)), row + whole);
  }
  for_each_bundle(bias != nullptr ? whole : 0, [=](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
    lanes.write(lanes.read(row + i) + lanes.read(bias + i), row + i);
  });
  return max_of_row(round_up(count, kLanes), [=](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
    return lanes.read(row + i);
  });
}

class AttentionStep : public Step {
 public:
  /// Reduces `valid_keys_` to exclude trailing keys that a bool mask hides from every query.
  Status begin(Scratch& scratch) override;

 protected:
  explicit AttentionStep(const Op::Attention& op);
  ~AttentionStep() = default;

  /// How many keys a query sees in the block that starts at `key`.
  int64_t visible(int64_t query, int64_t key) const {
    const int64_t end =
        is_causal_ ? std::min(valid_keys_, query + causal_offset_ + 1) : valid_keys_;
    return std::clamp<int64_t>(end - key, 0, kKeyBlock);
  }

  /// One query's additive mask from `key` on, as contiguous floats. It may be built in `buffer`.
  const float* bias_of(int64_t batch, int64_t head, int64_t query, int64_t key, int64_t count,
                       float* __restrict buffer) const;

  /// Turns a query's weighted sum of values into their mean.
  void normalize(float* out, float total) const {
    if (total == 0) {
      std::fill_n(out, out_.sizes[3], masked_row_);
    } else {
      scale_row(out, out_.sizes[3], 1 / total);
    }
  }

  const TensorView& q_;
  const TensorView& k_;
  const TensorView& v_;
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

/// For few queries, where packing the keys and values would cost more than it saves.
Step& plan_decoding(const Op::Attention& op, Planner& planner);

RUSHLIGHT_END_ISA
