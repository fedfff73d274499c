// The tiles of a Winograd convolution, and what they cost.
#pragma once

#include <cmath>

#include "runtime/cpu/conv/winograd_gemm.h"
#include "runtime/cpu/conv/winograd_transforms.h"

RUSHLIGHT_BEGIN_ISA
namespace winograd {

// How a convolution is cut into tiles. A tile's outputs are a dilation apart, so that many tiles
// interleave to cover a span of a band of lines.
template <bool kIs2d>
struct Tiling {
  static constexpr int kLines = kIs2d ? kOutputs : 1;
  static constexpr int kPatchLines = kIs2d ? kPoints : 1;
  static constexpr int kAllPoints = kPatchLines * kPoints;
  // The depth of a piece of the filters, and the tiles that share one transform of it.
  static constexpr int64_t kMaxDepth = kIs2d ? 64 : 384;
  static constexpr int64_t kMaxTiles = kIs2d ? 72 : 120;

  explicit Tiling(const Op::Conv& op)
      : dilation(op.window.dilations[1]),
        triples_in_line(ceil_div<int64_t>(op.window.sizes[1], kTaps)),
        triples(kIs2d ? 1 : op.window.sizes[0] * triples_in_line),
        bands(ceil_div<int64_t>(op.out.sizes[2], kLines)),
        spans_in_band(ceil_div(op.out.sizes[3], kOutputs * dilation)),
        spans(op.out.sizes[0] * bands * spans_in_band),
        stores_filters(!kIs2d || !kTransformsInRegisters || op.weight.dtype != DType::kF32 ||
                       product_cost(true) < product_cost(false)) {}

  // For one point, input channel and output channel. The unit is that of `cost`.
  double product_cost(bool with_stored_filters) const {
    const auto tiles = static_cast<double>(spans * dilation);
    return with_stored_filters ? tiles / 2 + 4.5 * std::ceil(tiles / kMaxTiles)
                               : 3.3 * std::ceil(tiles / kFewTiles);
  }

  // In cycles, for vectors of one lane. The transforms' costs are measured: mostly cache traffic.
  double cost(const TensorView& weight) const {
    const auto outputs = static_cast<double>(round_up<int64_t>(weight.sizes[0], kLanes));
    const auto depth = static_cast<double>(triples * weight.sizes[1]);
    const auto inputs = static_cast<double>(triples * round_up<int64_t>(weight.sizes[1], kLanes));
    const auto tiles = static_cast<double>(spans * dilation);
    return kAllPoints *
           (outputs * depth * product_cost(stores_filters) + 3.5 * tiles * (outputs + inputs));
  }

  int64_t dilation;
  int64_t triples_in_line;
  int64_t triples;
  int64_t bands;
  int64_t spans_in_band;
  int64_t spans;
  bool stores_filters;  // Transformed. Otherwise they are transformed in registers.
};

}  // namespace winograd
RUSHLIGHT_END_ISA
