// The activations whose channels can be rescaled together, with no change to a model's results.
//
// A factor for each channel passes through views, pools, ReLUs, sums and gates, and a layer that
// reads the result undoes it in its weight. A gate that has a value for each channel, as in
// squeeze-and-excitation, can undo the factors too, and give its product other ones.
#pragma once

#include "compiler/quantize/layers.h"

namespace rushlight {

struct Channels {
  Value x;
  int dim;
};

/// Of a `linear` or a `conv`.
Channels input_channels(const Node& layer);

/// Those of `values` that lead to one of `layers` with their channels still along one dimension.
std::vector<Channels> channels_of(const Values& values, const Graph& graph, const Layers& layers);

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
  /// So are these products, by way of their gates.
  std::vector<Channels> gated_sources;
  /// The nodes that read a source or another of these. Nothing else reads their results.
  std::vector<const Node*> carriers;
  /// The layers that undo the factors.
  std::vector<const Node*> layers;
  /// The products whose gates undo them.
  std::vector<Channels> gated;
  /// The layers of other groups that those products lead to.
  std::vector<const Node*> layers_beyond;
  /// The members that are rounded to int8.
  std::vector<Channels> quantized;
  /// The greatest among the sources.
  FactorCost cost = FactorCost::kNothing;
};

/// The groups that the layers with int8 activations read, outside any region. One is left out if
/// some reader would need it in int8 without its factors.
std::vector<ChannelGroup> find_channel_groups(const Graph& graph, const Layers& layers,
                                              const QuantizerConfig& settings);

/// The position of the gate among the node's operands, if it is a product with one that has a value
/// for each channel along `dim`.
std::optional<size_t> channel_gate(const Node& node, int dim);

/// The operands of a carrier or a layer that have the factors.
Values scaled_operands(const Node& node);

}  // namespace rushlight
