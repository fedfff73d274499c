// Which inputs of a module's methods can affect a given set of activations.
#pragma once

#include "compiler/ir/module.h"

namespace rushlight {

/// In ascending order of how closely the activations follow the input.
enum class Reach : uint8_t {
  kNone,
  /// Only as the scores of a softmax or the mask of an attention, which bound their results.
  kThroughSoftmax,
  kDirect,
};

struct Flow {
  Values targets;
  /// The nodes that nothing flows through. May be null.
  bool (*is_barrier)(const Node& node) = nullptr;
  /// Whether integers propagate too. They do so only as magnitudes, and not as indices, divisors or
  /// angles, whose size does not carry over to the result.
  bool follows_integers = false;
};

/// For each method, and each of the caller's inputs, how its values flow into the targets. They
/// flow through regions, and through state into later calls of any method, but not through
/// bools or empty tensors.
std::vector<std::vector<Reach>> reach_of_inputs(const Module& module, const Flow& flow);

}  // namespace rushlight
