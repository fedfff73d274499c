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

/// For each method, and each of the caller's inputs, how its floats flow into `targets`, which are
/// values of the methods' own graphs. They flow through regions, and through state into later calls
/// of any method, but not through integers or bools.
std::vector<std::vector<Reach>> reach_of_inputs(const Module& module, const Values& targets);

}  // namespace rushlight
