// The stages of Winograd's F(4x4, 3x3) in integers, at the points 0, 1, -1, 2, -2 and infinity.
//
// Transformed inputs are at most 100 times as large as int8s, and transformed filters 144 times, so
// both fit int16s. The result is 576 times the sum, modulo 2^32. Dividing that by 9 is exact in
// that ring, and dividing by 64 leaves 26 bits, which hold any sum over kMaxWinogradChannels.
#pragma once

#include "runtime/cpu/gemm/integer_dots.h"
#include "runtime/cpu/simd/shorts.h"

RUSHLIGHT_BEGIN_ISA

inline constexpr int kWinogradPoints = 36;
inline constexpr int64_t kMaxWinogradChannels = 224;
static_assert(9 * kMaxWinogradChannels * 128 * 128 < 1 << 25);

/// The GEMMs' register tile has this many of Winograd's tiles, by two vectors of output channels.
inline constexpr int kWinogradRows = kRegisters == 32 ? 12 : 6;
inline constexpr int kWinogradStrip = 2 * kLanes;

template <class V>
using Six = std::array<V, 6>;

RUSHLIGHT_INLINE Six<Shorts> transform_inputs(const Six<Shorts>& d) {
  const Shorts even = d[4] - d[2], odd = (d[3] - d[1]) * 2;
  const Shorts far_even = d[4] - d[2] * 4, far_odd = d[3] - d[1] * 4;
  return {(d[0] - d[2]) * 4 + even, far_even + far_odd, far_even - far_odd, even + odd, even - odd,
          d[5] - d[3] - odd * 2};
}

/// Times 24, except that the last lacks a factor of 4, which `transform_sums` supplies.
RUSHLIGHT_INLINE Six<Shorts> transform_taps(Shorts a, Shorts b, Shorts c) {
  const Shorts ends = -(a + c) * 4, middle = b * 4, far_ends = a + c * 4;
  return {a * 6, ends - middle, ends + middle, far_ends + b * 2, far_ends - b * 2, c * 6};
}

RUSHLIGHT_INLINE std::array<Ints, 4> transform_sums(const Six<Ints>& m) {
  const Ints even = m[1] + m[2], odd = m[1] - m[2];
  const Ints far_even = m[3] + m[4], far_odd = (m[3] - m[4]) * 2;
  return {m[0] + even + far_even, odd + far_odd, even + far_even * 4, odd + (far_odd + m[5]) * 4};
}

RUSHLIGHT_INLINE Ints divided_by_576(Ints multiple) {
  constexpr uint32_t kNinth = 0x38E3'8E39;
  static_assert(kNinth * 9 == 1);
  return reinterpret_cast<Ints>(reinterpret_cast<SignedInts>(multiple * kNinth) >> 6);
}

/// One vector of a line of a weight in kDotPanels, from each of its nine taps. That has two pairs
/// of input channels.
RUSHLIGHT_INLINE void transform_filters(const int8_t* lanes, int64_t tap_stride, Shorts* to,
                                        int64_t pair_stride, int64_t point_stride) {
  for (int pair = 0; pair < 2; ++pair, to += pair_stride) {
    const auto tap = [&](int index) RUSHLIGHT_INLINE_LAMBDA {
      const Ints two = load_ints(lanes + index * tap_stride) >> (16 * pair);
      return odd_bytes((two & 0xFF00) << 16 | (two & 0xFF) << 8);
    };
    Six<Shorts> columns[3];
    RUSHLIGHT_UNROLL
    for (int j = 0; j < 3; ++j) columns[j] = transform_taps(tap(j), tap(3 + j), tap(6 + j));
    Shorts* point = to;
    RUSHLIGHT_UNROLL
    for (int i = 0; i < 6; ++i) {
      const Six<Shorts> line = transform_taps(columns[0][i], columns[1][i], columns[2][i]);
      RUSHLIGHT_UNROLL
      for (int j = 0; j < 6; ++j, point += point_stride) *point = line[j];
    }
  }
}

/// The GEMMs of all points, for up to kWinogradRows tiles and some pairs of input channels.
struct PointGemms {
  const Shorts* inputs;   ///< [point][vector of channels][tile]
  int64_t input_stride;   ///< From point to point.
  const Shorts* filters;  ///< [point][pair][vector of outputs]
  int64_t filter_stride;
  int64_t pairs;
  Ints* sums;  ///< [tile][vector of outputs][point]
};

template <class Pairs, int kRows, int kVectors>
void multiply_points(const PointGemms& shared) {
  const PointGemms gemms = shared;  // A local copy cannot alias the stores.
  for (int point = 0; point < kWinogradPoints; ++point) {
    const auto* x = reinterpret_cast<const uint32_t*>(gemms.inputs + point * gemms.input_stride);
    const Shorts* w = gemms.filters + point * gemms.filter_stride;
    Ints acc[kRows * kVectors] = {};
    for (int64_t left = gemms.pairs; left > 0; left -= kLanes, x += kWinogradRows * kLanes) {
      const uint32_t* const end = x + std::min<int64_t>(left, kLanes);
      for (const uint32_t* pair = x; pair < end; ++pair, w += kVectors) {
        RUSHLIGHT_UNROLL
        for (int row = 0; row < kRows; ++row) {
          const auto inputs = reinterpret_cast<Shorts>(splat_word(pair + row * kLanes));
          RUSHLIGHT_UNROLL
          for (int v = 0; v < kVectors; ++v) Pairs::add(acc[row * kVectors + v], inputs, w[v]);
        }
      }
    }
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) gemms.sums[i * kWinogradPoints + point] = acc[i];
  }
}

/// One vector of one tile's outputs, from the sums of its points. It is added to what is there, if
/// `adds`.
RUSHLIGHT_INLINE void transform_tile_sums(const Ints* points, Ints* to, int64_t pixel_stride,
                                          int64_t line_stride, bool adds) {
  std::array<Ints, 4> lines[6];
  RUSHLIGHT_UNROLL
  for (int i = 0; i < 6; ++i, points += 6)
    lines[i] = transform_sums({points[0], points[1], points[2], points[3], points[4], points[5]});
  RUSHLIGHT_UNROLL
  for (int x = 0; x < 4; ++x) {
    const std::array<Ints, 4> column = transform_sums(
        {lines[0][x], lines[1][x], lines[2][x], lines[3][x], lines[4][x], lines[5][x]});
    Ints* const top = to + x * pixel_stride;
    RUSHLIGHT_UNROLL
    for (int y = 0; y < 4; ++y)
      top[y * line_stride] = divided_by_576(column[y]) + (adds ? top[y * line_stride] : Ints{});
  }
}

RUSHLIGHT_END_ISA
