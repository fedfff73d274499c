// The GEMMs between Winograd's transforms, one for each point. They are many and shallow, so they
// run in one call, on a layout whose rows need no pointers.
#pragma once

#include <cstdint>

#include "format/panels.h"
#include "runtime/cpu/conv/line_prefetcher.h"

RUSHLIGHT_BEGIN_ISA
namespace winograd {

/// For each point, sums[tile][column] = inputs[tile][triple][channel] x filters.
struct PointGemms {
  int64_t points;
  int64_t tiles;
  int64_t columns;  ///< Whole vectors.
  int64_t triples;
  int64_t channels;  ///< A multiple of kUnroll.

  /// As [point][triple][vector of channels][tile][lane].
  const float* inputs;
  int64_t input_stride, triple_stride, vector_stride;
  /// As [point][panel][triple][channel][16].
  const float* filters;
  int64_t filter_stride;
  /// As [point][tile][column].
  float* sums;
  int64_t sum_stride, row_stride;
  bool adds_to_sums;
};

/// The inputs and sums need room for this many rows, since those beyond the tiles may be used.
int64_t padded_rows(int64_t tiles);

/// The number of tiles that runs at full speed for this many columns.
int64_t full_rows(int64_t columns);

/// Fetches all of `lines` as it goes.
void multiply(const PointGemms& gemms, LinePrefetcher& lines);

/// The panels of a strip of a 3x3 float32 weight, as they are stored.
struct RawFilters {
  const float* panels;
  int64_t panel_stride;
  int64_t tap_stride;
};

/// Few tiles do not repay storing transformed filters. This many share a transform in registers.
inline constexpr int kFewTiles = 4;
inline constexpr bool kTransformsInRegisters = kLanes == kPanelWidth;

/// The same for all 36 points and any number of channels, in place of `gemms.filters`. It
/// prefetches the panel after each.
void multiply(const PointGemms& gemms, const RawFilters& filters);

}  // namespace winograd
RUSHLIGHT_END_ISA
