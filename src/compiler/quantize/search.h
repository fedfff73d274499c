// Chooses which layers stay more precise, so that the outputs are good enough.
#pragma once

#include "compiler/quantize/noise.h"
#include "support/error.h"

namespace rushlight {

/// No layer can be quantized without the outputs falling below their floor.
class FloorError : public Error {
 public:
  using Error::Error;
};

struct Choice {
  Layers layers;
  /// On all the baseline's samples.
  OutputRatios outputs;
};

/// Raises the precision of as few layers as it can, so that each output reaches the settings' floor
/// on the baseline's samples. No one of those layers could be quantized again without missing it.
/// Under `auto`, it instead gives each layer the fastest scheme that it can.
///
/// The default floor has a margin where ranges were fitted to those samples, if that is in reach.
///
/// Throws FloorError if that would leave no layer quantized. With no floor, it only measures.
Choice meet_floor(const Layers& layers, LayerRewriter& rewriter, const Baseline& baseline,
                  const QuantizationOptions& options);

/// The note of a layer that was raised.
inline constexpr std::string_view kKeptNote = "kept for min SNR";

}  // namespace rushlight
