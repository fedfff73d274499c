// The one inner matrix product, under linear layers, convolutions, matmul and attention.
#pragma once

#include <cstdint>

#include "runtime/cpu/simd/epilogue.h"

RUSHLIGHT_BEGIN_ISA

/// The columns that are worked on together: four panels.
inline constexpr int64_t kStripWidth = 64;

/// As many panels as a product has, which it brings into the cache for whatever runs next.
struct Upcoming {
  const float* panels = nullptr;  ///< Any address will do.
  int64_t panel_stride = 0;
  int64_t rows = 0;
};

/// out = finish(start + left x right).
///
/// Each sum takes its terms in order, so no way of cutting up a product changes its result.
struct Multiplication {
  int64_t rows = 0;
  int64_t columns = 0;

  /// A row of the left matrix is `segments` runs of `length` floats, such as the pixels under a
  /// window. Run s of row r starts at `left[s * rows + r] + left_offset`.
  const float* const* left = nullptr;
  int64_t left_offset = 0;
  int64_t segments = 1;
  int64_t length = 0;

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

RUSHLIGHT_END_ISA
