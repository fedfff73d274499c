// The dataflow analyses behind guard.h: which inputs can affect a set of activations, and which
// activations can be NaN or infinite although the inputs passed their guards.
#pragma once

#include <functional>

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

/// Why a value may not be finite: an operation that is undefined for some finite operands, such as
/// a division, or else an input that is allowed to hold NaN. Overflow does not count.
struct Cause {
  const Node* node = nullptr;
  std::string_view function;
  const std::string* input = nullptr;

  explicit operator bool() const { return node != nullptr || input != nullptr; }
};

using InputTest = std::function<bool(const Method& method, size_t input)>;

/// For each method, the cause for each value, by id. Causes propagate through float values, regions
/// and state, and so stop at a quantization. They point into `module`.
std::vector<std::vector<Cause>> causes_of_non_finite(const Module& module,
                                                     const InputTest& may_be_non_finite);

/// Whether the node selects among floats. This is how a model that expects NaNs replaces them, as
/// `nan_to_num` and `masked_fill` do.
bool may_replace_nans(const Node& node);

}  // namespace rushlight
