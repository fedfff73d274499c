// The float GEMM that lies under linear layers, convolutions, matmul and attention.
#pragma once

#include <cstdint>

#include "runtime/cpu/elementwise/epilogue.h"

RUSHLIGHT_BEGIN_ISA

/// NC, the width of a strip: four panels.
inline constexpr int64_t kStripWidth = 64;

/// How far the K loop is unrolled.
inline constexpr int kUnroll = 4;

/// What a GEMM prefetches for the next one. It has as many panels as the GEMM's own RHS.
struct PrefetchRange {
  uintptr_t panels = 0;     ///< It need not be a valid address.
  int64_t panel_bytes = 0;  ///< From one panel to the next.
  int64_t bytes = 0;        ///< How much of each.
};

/// out = post_ops(start + sums).
struct GemmOutput {
  /// Null stands for zeros. Its stride is 0 then, and for a bias. It may be `out` itself.
  const float* start = nullptr;
  int64_t start_stride = 0;
  float* out = nullptr;
  int64_t out_stride = 0;
  PostOps post_ops;

  /// Makes the next GEMM add to this one's results.
  void start_from_out() {
    start = out;
    start_stride = out_stride;
  }
};

/// The sums lhs x rhs, and where they go.
///
/// Each output is accumulated in order of K, and `start` is added last, so splitting the rows or
/// columns does not change it. A `Lane` is a float, or several narrower values in four bytes.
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
  PrefetchRange next;

  GemmOutput to;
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
