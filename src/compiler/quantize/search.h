#pragma once

#include "compiler/quantize/noise.h"

namespace rushlight {

/// Raises the precision of as few layers as it can, so that each float output reaches
/// `*options.min_snr` on the samples. No one of those layers could be quantized again without
/// missing it.
///
/// Throws Error if that would leave no layer quantized.
Layers meet_min_snr(const Layers& layers, LayerRewriter& rewriter, const Samples& samples,
                    const QuantizationOptions& options);

}  // namespace rushlight
