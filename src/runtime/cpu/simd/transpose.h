#pragma once

#include <utility>

#include "runtime/cpu/simd/integers.h"

RUSHLIGHT_BEGIN_ISA

/// The shuffles that are one cheap instruction on every set. A quad is four adjacent lanes.
enum class Shuffle : uint8_t { kZipLanesOfQuads, kZipPairsOfQuads, kUnzipQuads };

/// The first or second half of such a shuffle of two vectors.
template <Shuffle kHow, int kHalf, int... kLane>
RUSHLIGHT_INLINE Vec shuffled(Vec a, Vec b, std::integer_sequence<int, kLane...> /*lanes*/) {
  constexpr auto kSource = [](int quad, int place) {
    if (kHow == Shuffle::kUnzipQuads) return (2 * quad + kHalf) * 4 + place;
    const int first = 4 * quad + 2 * kHalf;
    return kHow == Shuffle::kZipLanesOfQuads ? first + place / 2 + place % 2 * kLanes
                                             : first + place % 2 + place / 2 * kLanes;
  };
  return Vec{__builtin_shufflevector(reinterpret_cast<RawFloats>(as_ints(a)),
                                     reinterpret_cast<RawFloats>(as_ints(b)),
                                     kSource(kLane / 4, kLane % 4)...)};
}

template <Shuffle kHow>
RUSHLIGHT_INLINE void shuffle(Vec a, Vec b, Vec& first, Vec& second) {
  first = shuffled<kHow, 0>(a, b, std::make_integer_sequence<int, kLanes>());
  second = shuffled<kHow, 1>(a, b, std::make_integer_sequence<int, kLanes>());
}

/// Transposes a square of floats in registers: first each 4 by 4 block, and then the blocks.
RUSHLIGHT_INLINE void transpose_in_registers(Vec (&square)[kLanes]) {
  Vec next[kLanes];
  RUSHLIGHT_UNROLL
  for (int i = 0; i < kLanes; i += 4) {
    shuffle<Shuffle::kZipLanesOfQuads>(square[i], square[i + 1], next[i], next[i + 1]);
    shuffle<Shuffle::kZipLanesOfQuads>(square[i + 2], square[i + 3], next[i + 2], next[i + 3]);
    shuffle<Shuffle::kZipPairsOfQuads>(next[i], next[i + 2], square[i], square[i + 1]);
    shuffle<Shuffle::kZipPairsOfQuads>(next[i + 1], next[i + 3], square[i + 2], square[i + 3]);
  }
  // Each round rotates the bits of every block's position by one.
  RUSHLIGHT_UNROLL
  for (int round = 4; round < kLanes; round *= 2) {
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kLanes / 2; ++i) {
      const int from = i + i / 4 * 4;
      shuffle<Shuffle::kUnzipQuads>(square[from], square[from + 4], next[i], next[i + kLanes / 2]);
    }
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kLanes; ++i) square[i] = next[i];
  }
}

/// The same for the compiler's vectors of any type, with one kind of shuffle in each round.
template <class Line, size_t... kLane>
RUSHLIGHT_INLINE void transpose_in_registers(Line (&square)[sizeof...(kLane)],
                                             std::index_sequence<kLane...> /*lanes*/) {
  constexpr int kSide = sizeof...(kLane);
  RUSHLIGHT_UNROLL
  for (int round = 1; round < kSide; round *= 2) {
    Line next[kSide];
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kSide / 2; ++i) {
      const Line a = square[i], b = square[i + kSide / 2];
      next[2 * i] = __builtin_shufflevector(a, b, kLane / 2 + kLane % 2 * kSide...);
      next[2 * i + 1] = __builtin_shufflevector(a, b, (kSide + kLane) / 2 + kLane % 2 * kSide...);
    }
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kSide; ++i) square[i] = next[i];
  }
}

RUSHLIGHT_END_ISA
