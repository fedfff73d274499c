// The activations whose channels can be rescaled together, with no change to a model's results.
//
// A factor for each channel passes through views, pools, ReLUs, sums and gates, and a layer that
// reads the result undoes it in its weight.
#pragma once

#include "compiler/quantize/layers.h"

namespace rushlight {

struct Channels {
  Value x;
  int dim;
};

/// Of a `linear` or a `conv`.
Channels input_channels(const Node& layer);

/// What it takes to apply factors to a tensor, in ascending order.
enum class FactorCost : uint8_t {
  /// They fold into the weights of the node that makes it.
  kNothing,
  /// They go into the step that quantizes it.
  kMultiplication,
  /// It would otherwise have come from other int8 tensors with no step.
  kStep,
};

struct ChannelGroup {
  /// These are multiplied by the factors.
  std::vector<Channels> sources;
  /// The nodes that read a source or another of these. Nothing else reads their results.
  std::vector<const Node*> carriers;
  /// The layers that undo the factors.
  std::vector<const Node*> layers;
  /// The members that are rounded to int8.
  std::vector<Channels> quantized;
  /// The greatest among the sources.
  FactorCost cost = FactorCost::kNothing;
};

/// The groups that the layers with int8 activations read, outside any region. One is left out if
/// some reader would need it in int8 without its factors.
std::vector<ChannelGroup> find_channel_groups(const Graph& graph, const Layers& layers,
                                              const QuantizerConfig& settings);

/// The operands of a carrier or a layer that have the factors.
Values scaled_operands(const Node& node);

}  // namespace rushlight
