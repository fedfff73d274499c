// Converts float32 weights to fewer bits. Scales are computed at once. So are the values of a
// weight that is rounded with error feedback, and the others lazily.
#pragma once

#include <unordered_map>

#include "compiler/ir/widened.h"
#include "compiler/ops/integer.h"
#include "compiler/quantize/layer_inputs.h"

namespace rushlight {

/// Caches each converted weight, however many layers and trials ask for it.
class WeightStore {
 public:
  WeightStore(const QuantizerConfig& settings, const WeightFeedback& feedback);

  /// The weight's elements must be finite.
  const QuantizedWeight& quantized(const ConstantPtr& weight, Scheme scheme);
  ConstantPtr halved(const ConstantPtr& weight, Scheme scheme);

 private:
  struct Forms {
    ConstantPtr source;
    std::shared_ptr<const ErrorFeedback> feedback;           // May be null.
    std::array<std::optional<QuantizedWeight>, 2> integers;  // In 8 bits, and in 4.
    std::array<ConstantPtr, 2> halves;                       // In bfloat16, and in float16.
  };

  Forms& forms_of(const ConstantPtr& weight);

  const QuantizerConfig& settings_;
  std::unordered_multimap<uint64_t, Forms> forms_;
};

}  // namespace rushlight
