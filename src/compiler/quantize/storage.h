// Which activations are stored in int8, under the static scheme.
#pragma once

#include <unordered_set>

#include "compiler/quantize/layers.h"

namespace rushlight {

/// Besides the inputs of the layers, which are always rounded.
struct Storage {
  /// Rounded where they are made.
  Values results;
  /// Nodes that read each of their float operands rounded.
  std::unordered_set<const Node*> readers;
  /// Pairs that must be on the same steps.
  std::vector<std::pair<Value, Value>> shared;
  /// Results whose steps do not come from calibration.
  std::vector<std::pair<Value, Affine>> fixed;
};

/// By `settings.storage`, or else by what suits our own kernels. With `ranges`, results that have
/// none are left out.
Storage storage_of(const Graph& graph, const Layers& layers, const Settings& settings,
                   const Ranges* ranges);

/// The values that lie between two int8 layers, that nothing needs in floats, and that would
/// otherwise be stored. What fuses with its reader is left out, as rounding it would save nothing.
Values activations_in_int8(const Graph& graph, const Layers& layers, const Settings& settings,
                           const Ranges* ranges);

/// What a reader's operand is a broadcast of, or null if it is not a float32 activation.
Value activation_behind(Value operand);

}  // namespace rushlight
