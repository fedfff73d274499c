// Which activations are stored in int8, under the static scheme.
#pragma once

#include <unordered_set>

#include "compiler/quantize/layers.h"

namespace rushlight {

/// The int8 activations other than the layers' inputs, which are always quantized.
struct Int8Activations {
  /// Values that are quantized where they are produced.
  Values results;
  /// Nodes whose float operands are all quantized.
  std::unordered_set<const Node*> readers;
  /// Pairs of values that must have the same qparams.
  std::vector<std::pair<Value, Value>> shared;
  /// Values whose qparams the target prescribes.
  std::vector<std::pair<Value, Affine>> fixed;
};

/// Applies `settings.storage`, or else the default rule below. With `ranges`, it leaves out the
/// values that have no range.
Int8Activations int8_activations_of(const Graph& graph, const Layers& layers,
                                    const QuantizerConfig& settings, const Ranges* ranges);

/// The default rule: the values between two int8 layers that no consumer needs in floats. A value
/// that fuses with its consumer is never stored, so quantizing it would save nothing.
Values activations_in_int8(const Graph& graph, const Layers& layers,
                           const QuantizerConfig& settings, const Ranges* ranges);

/// The operand without its broadcast, or null if it is not a float32 activation.
Value activation_behind(Value operand);

/// Whether the node may read int8 between two layers.
bool works_on_int8(const Node& node);

}  // namespace rushlight
