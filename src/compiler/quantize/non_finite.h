// Which activations can hold NaN or infinity although the method's inputs passed their guards.
#pragma once

#include <functional>

#include "compiler/ir/module.h"

namespace rushlight {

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
