// Which activations are stored in int8, under the static scheme.
#pragma once

#include "compiler/quantize/layers.h"

namespace rushlight {

/// The values of a method's graph that lie between two int8 layers, that nothing needs in floats,
/// and that would otherwise be stored. What fuses with its reader is left out, as rounding it would
/// save nothing. With `ranges`, so is what has none.
Values activations_in_int8(const Graph& graph, const Layers& layers, const Settings& settings,
                           const Ranges* ranges);

}  // namespace rushlight
