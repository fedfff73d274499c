#pragma once

#include "compiler/quantize/rewriter.h"

namespace rushlight {

/// The rewriter's module, in which `method` takes one more input: an int64 scalar. The entry of
/// `layers` at that position is quantized, and the others are not. So one compilation serves to
/// try each. Those must be layers of the method's own graph.
Module with_switched_layers(LayerRewriter& rewriter, size_t method,
                            std::span<const Layer* const> layers);

}  // namespace rushlight
