// The one inner matrix product, under linear layers, convolutions, matmul and attention.
#pragma once

#include <cstdint>

#include "runtime/cpu/simd/epilogue.h"

RUSHLIGHT_BEGIN_ISA

/// The columns that are worked on together: four panels.
inline constexpr int64_t kStripWidth = 64;

/// The terms of a row that a tile takes in one round.
inline constexpr int kUnroll = 4;

/// As many panels as a product has, which it brings into the cache for whatever runs next.
struct Upcoming {
  const float* panels = nullptr;  ///< Any address will do.
  int64_t panel_stride = 0;
  int64_t rows = 0;
};

/// out = finish(start + left x right).
///
/// Each sum takes its terms in order, and `start` last. So cutting up the rows or the columns does
/// not change a result.
struct Multiplication {
  int64_t rows = 0;
  int64_t columns = 0;

  /// A row of the left matrix is `segments` runs of `length` floats, such as the pixels under a
  /// window. Run s of row r starts at `left[s * rows + r] + left_offset`.
  const float* const* left = nullptr;
  int64_t left_offset = 0;
  int64_t segments = 1;
  int64_t length = 0;
  /// From each kUnroll floats of a run to the next.
  int64_t left_step = kUnroll;

  /// Panels of `segments * length` rows.
  const float* right = nullptr;
  int64_t panel_stride = 0;
  Upcoming upcoming;

  /// A bias has a stride of 0, and so has null, which stands for zeros. It may be `out` itself.
  const float* start = nullptr;
  int64_t start_stride = 0;

  float* out = nullptr;
  int64_t out_stride = 0;
  Finish finish;
};

void multiply(const Multiplication& product);

/// Copies the rows that `table` lists so that each tile reads one stream, and points it at the
/// copies. Their `left_step` is kInterleavedStep, and a `left_offset` counts kTileRows times over.
void interleave_rows(const float** table, int64_t rows, int64_t segments, int64_t length,
                     float* buffer);
inline constexpr int64_t kInterleavedStep = kUnroll * kTileRows;
inline int64_t interleaved_size(int64_t rows, int64_t segments, int64_t length) {
  return round_up(rows, kTileRows) * segments * round_up(length, kUnroll);
}

/// The same with `right` in dot panels of bfloat16, by the CPU's own products of those. The left
/// rows are rounded into `buffer`, which has room for them and a vector more. `table`, which has
/// room for a pointer to each, is overwritten.
using PairProduct = void (*)(Multiplication product, const float** table, float* buffer);
inline constexpr PairProduct kPairProduct = nullptr;  ///< A set that has one hides this.

RUSHLIGHT_END_ISA

#ifdef RUSHLIGHT_WITH_BF16
RUSHLIGHT_BEGIN_BF16_ISA

void multiply_pairs(Multiplication product, const float** table, float* buffer);
inline constexpr PairProduct kPairProduct = multiply_pairs;

RUSHLIGHT_END_ISA
#endif
