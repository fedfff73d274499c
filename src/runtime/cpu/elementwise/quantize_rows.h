// Rounds rows of floats to int8, each on its own range, as the op `quantize_rows` defines it.
#pragma once

#include "format/quantization.h"
#include "runtime/cpu/simd/vector.h"

RUSHLIGHT_BEGIN_ISA

/// A row's range comes from a long chain of dependent instructions. So each row is rounded only
/// after the next has been measured, which gives the CPU work to do meanwhile.
class RowQuantizer {
 public:
  /// How many floats `buffer` must have if there are factors.
  static int64_t buffer_size(int64_t count) { return 2 * round_up<int64_t>(count, kLanes); }

  /// For rows of `count` floats. `factors` may be null.
  RowQuantizer(int64_t count, const float* factors, float* buffer)
      : count_(count),
        factors_(factors),
        rotated_{buffer, factors != nullptr ? buffer + buffer_size(count) / 2 : buffer} {}

  /// `to` is written by the next call, or by `finish`.
  Affine add(const float* x, int8_t* to);
  void finish() const;

 private:
  struct Row {
    const float* x;
    int8_t* to;
    int64_t count;
    float reciprocal;
    float zero_point;
  };

  int64_t count_;
  const float* factors_;
  float* rotated_[2];
  Row waiting_ = {};
};

RUSHLIGHT_END_ISA
