// Computes what each layer would read if the layers before it were exact, but the activations
// between them were still rounded to int8.
#pragma once

#include "compiler/quantize/layers.h"

namespace rushlight {

struct RoundedInput {
  /// These two are in the new graph.
  Value exact;
  Value rounded;
  /// The int8 results in the old graph whose rounding `rounded` has.
  Values sources;
};

struct RoundedInputs {
  /// It computes those values besides all that the old one does.
  GraphPtr graph;
  std::vector<RoundedInput> inputs;
};

/// One input for each of `readers`. `stored` are the results that are kept in int8. A dynamic
/// layer's own rounding is left out.
RoundedInputs with_rounded_inputs(const Graph& graph, std::span<const Layer* const> readers,
                                  const Values& stored, const Ranges& ranges);

}  // namespace rushlight
