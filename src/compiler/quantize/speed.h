// What `auto` chooses among, and by which costs.
#pragma once

#include "compiler/quantize/rewriter.h"

namespace rushlight {

/// From the most precise to the least.
std::vector<Scheme> automatic_schemes(const QuantizerConfig& settings);

/// The layer in `scheme`, if it has that form and no override rules it out. `asked` is the layer as
/// `find_layers` and calibration left it.
std::optional<Layer> automatic_form(const Layer& asked, Scheme scheme,
                                    const QuantizerConfig& settings);

/// By the CPU kernels' own estimates, at the example's sizes.
double cycles_of(const Layer& layer, LayerRewriter& rewriter);

/// Each layer in its fastest form, or in a more precise one where that costs next to no time.
Layers fastest_forms(const Layers& asked, LayerRewriter& rewriter);

}  // namespace rushlight
