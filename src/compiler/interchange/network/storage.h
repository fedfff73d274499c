#pragma once

#include "compiler/quantize/storage.h"

namespace rushlight::network {

/// A rule for QuantizerConfig::storage. It extends the default rule so that each int8 layer also
/// outputs int8, after any fused clamp, as other runtimes require.
Int8Activations with_int8_layer_outputs(const Graph& graph, const Layers& layers,
                                        const QuantizerConfig& settings, const Ranges* ranges);

}  // namespace rushlight::network
