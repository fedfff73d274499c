#pragma once

#include "compiler/quantize/noise.h"

namespace rushlight {

/// `layers` with as few as it can find made more precise, so that each float output reaches
/// `*options.min_snr` on the samples. None of those could go back alone without missing it.
///
/// Throws Error if that would leave no layer changed at all.
Layers meet_min_snr(const Layers& layers, LayerRewriter& rewriter, const Samples& samples,
                    const QuantizationOptions& options);

}  // namespace rushlight
