#pragma once

#include "compiler/quantize/storage.h"

namespace rushlight::network {

/// A rule for Settings::storage. It adds to our own that a layer on int8 gives int8, after the
/// clamp that it can apply, as other runtimes demand.
Storage with_layers_results(const Graph& graph, const Layers& layers, const Settings& settings,
                            const Ranges* ranges);

}  // namespace rushlight::network
