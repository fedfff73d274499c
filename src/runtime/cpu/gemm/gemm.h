// The float GEMM that lies under linear layers, convolutions, matmul and attention.
#pragma once

#include <cstdint>

#include "runtime/cpu/elementwise/epilogue.h"

RUSHLIGHT_BEGIN_ISA

/// The columns that are worked on together: four panels.
inline constexpr int64_t kStripWidth = 64;

/// The terms of a row that a tile takes in one round.
inline constexpr int kUnroll = 4;

/// As many panels as a GEMM has, which it brings into the cache for whatever runs next.
struct Upcoming {
  const void* panels = nullptr;  ///< Any address will do.
  int64_t panel_bytes = 0;       ///< From one panel to the next.
  int64_t bytes = 0;             ///< How much of each.
};

/// out = finish(start + lhs x rhs).
///
/// Each sum takes its terms in order, and `start` last. So cutting up the rows or the columns does
/// not change a result. A `Lane` is a float, or several narrower terms in as much room.
template <class Lane>
struct GemmOf {
  int64_t rows = 0;
  int64_t columns = 0;

  /// A row of the LHS is `segments` runs of `length` lanes, such as the pixels under a
  /// window. Run s of row r starts at `lhs[s * rows + r] + lhs_offset`.
  const Lane* const* lhs = nullptr;
  int64_t lhs_offset = 0;
  int64_t segments = 1;
  int64_t length = 0;
  /// From each kUnroll lanes of a run to the next.
  int64_t lhs_step = kUnroll;

  /// Panels of `segments * length` rows.
  const Lane* rhs = nullptr;
  int64_t panel_stride = 0;
  Upcoming upcoming;

  /// A bias has a stride of 0, and so has null, which stands for zeros. It may be `out` itself.
  const float* start = nullptr;
  int64_t start_stride = 0;

  float* out = nullptr;
  int64_t out_stride = 0;
  Finish finish;
};

using Gemm = GemmOf<float>;
void multiply(const Gemm& gemm);

/// Copies the rows that `table` lists so that each tile reads one stream, and points it at the
/// copies. Their `lhs_step` is kInterleavedStep, and a `lhs_offset` counts kTileRows times over.
void interleave_rows(const float** table, int64_t rows, int64_t segments, int64_t length,
                     float* buffer);
inline constexpr int64_t kInterleavedStep = kUnroll * kTileRows;
inline int64_t interleaved_size(int64_t rows, int64_t segments, int64_t length) {
  return round_up(rows, kTileRows) * segments * round_up(length, kUnroll);
}

RUSHLIGHT_END_ISA
