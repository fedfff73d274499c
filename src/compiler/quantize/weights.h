// Converts float32 weights to fewer bits. Scales are computed at once. So are the values of a
// weight that is rounded with error feedback, and the others lazily.
#pragma once

#include <memory>
#include <unordered_map>

#include "compiler/ir/widened.h"
#include "compiler/ops/integer.h"
#include "compiler/quantize/error_feedback.h"
#include "compiler/quantize/scheme.h"

namespace rushlight {

/// Caches each converted weight, however many layers and trials ask for it.
class WeightStore {
 public:
  explicit WeightStore(const QuantizerConfig& settings) : settings_(settings) {}

  /// How the forms of `weight` that are made from now on are rounded. It may be null.
  void set_feedback(const ConstantPtr& weight, std::shared_ptr<const ErrorFeedback> feedback) {
    forms_of(weight).feedback = std::move(feedback);
  }

  /// The weight's elements must be finite.
  const QuantizedWeight& quantized(const ConstantPtr& weight, Scheme scheme);
  ConstantPtr halved(const ConstantPtr& weight, Scheme scheme);

 private:
  struct Forms {
    ConstantPtr source;
    std::shared_ptr<const ErrorFeedback> feedback;  // May be null.
    std::optional<QuantizedWeight> bytes, nibbles, scaled_nibbles;
    std::array<ConstantPtr, 2> halves;  // In bfloat16, and in float16.
  };

  Forms& forms_of(const ConstantPtr& given);

  const QuantizerConfig& settings_;
  std::unordered_multimap<uint64_t, Forms> forms_;
};

/// A recipe for a float32 weight, rounded.
ConstantPtr in_float16(const ConstantPtr& weight);

}  // namespace rushlight
