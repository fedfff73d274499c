// The arithmetic that takes floats to int8 and back. Every kernel, on every instruction set, rounds
// exactly as these do, so integer results are the same everywhere. No operations may be fused.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace rushlight {

/// An int8 `q` stands for `(q - zero_point) * scale`. The zero point is a whole number in its
/// range.
struct Affine {
  float scale = 1;
  float zero_point = 0;

  bool operator==(const Affine&) const = default;
};

/// Ties go to even, as in PyTorch, which also multiplies by the reciprocal. A NaN gives -128.
inline int8_t quantized(float x, float reciprocal, float zero_point) {
  const float rounded = std::nearbyint(x * reciprocal) + zero_point;
  return static_cast<int8_t>(rounded > 127 ? 127 : rounded > -128 ? rounded : -128);
}

inline float dequantized(int8_t q, float scale, float zero_point) {
  return (static_cast<float>(q) - zero_point) * scale;
}

/// The scale and zero point that span `low` to `high`, widened to hold zero exactly. If either is
/// not finite, the scale is NaN.
inline Affine affine_spanning(float low, float high) {
  // Keeps the reciprocal finite, and gives a tensor of zeros a scale.
  constexpr float kSmallestScale = 0x1p-100F;
  if (!std::isfinite(low) || !std::isfinite(high)) return {NAN, 0};
  low = std::min(low, 0.0F);
  const float scale = std::max(std::max(high, 0.0F) / 255 - low / 255, kSmallestScale);
  return {scale, std::min(-128 - std::nearbyint(low / scale), 127.0F)};
}

/// How many adjacent elements of a row `quantize_rows` mixes.
inline constexpr int kRotationBlock = 64;

/// The Walsh-Hadamard transform of kRotationBlock floats. Done twice, it multiplies by that number.
inline void hadamard_transform(float* block) {
  for (int distance = 1; distance < kRotationBlock; distance *= 2) {
    for (int first = 0; first < kRotationBlock; first += 2 * distance) {
      for (int i = first; i < first + distance; ++i) {
        const float a = block[i], b = block[i + distance];
        block[i] = a + b;
        block[i + distance] = a - b;
      }
    }
  }
}

/// No more products than this are added in one int32, so that it cannot overflow.
inline constexpr int64_t kMaxIntegerDepth = 65'535;

}  // namespace rushlight
