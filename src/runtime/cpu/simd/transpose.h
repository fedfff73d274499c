#pragma once

#include "runtime/cpu/simd/vector.h"

RUSHLIGHT_BEGIN_ISA

/// Transposes a square of floats in registers.
RUSHLIGHT_INLINE void transpose_in_registers(Vec (&square)[kLanes]) {
  // Each round rotates the bits of every element's position by one.
  RUSHLIGHT_UNROLL
  for (int round = 1; round < kLanes; round *= 2) {
    Vec next[kLanes];
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kLanes / 2; ++i) {
      next[i] = even_lanes(square[2 * i], square[2 * i + 1]);
      next[i + kLanes / 2] = odd_lanes(square[2 * i], square[2 * i + 1]);
    }
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kLanes; ++i) square[i] = next[i];
  }
}

RUSHLIGHT_END_ISA
