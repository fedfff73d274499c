// Static int8 saturates, so it would turn NaN, infinity or a wrongly scaled input into plausible
// numbers. A guard fails such a call instead. It is made of ordinary nodes, so every backend has
// it.
#pragma once

#include <functional>
#include <map>

#include "compiler/quantize/samples.h"

namespace rushlight {

/// What one input of a method must satisfy. NaN does not, unless `allows_non_finite`.
struct InputGuard {
  size_t input = 0;
  /// The largest magnitude, which may be infinite. Without one, the input may be a mask, and need
  /// only be below +infinity.
  std::optional<double> limit;
  std::string message;
  /// The model may replace NaN and infinity, so the limit is for finite values alone. The others
  /// are looked for where they would be lost.
  bool allows_non_finite = false;
};

struct Guards {
  std::map<std::string, std::vector<InputGuard>> by_method;
  /// Whether an activation that may not be finite is checked where it is quantized.
  bool checks_quantization = false;
  /// The other nodes that turn NaN into numbers, whose operands are checked likewise. May be empty.
  std::function<bool(const Node& node)> loses_nans;
  /// The source of all their nodes, by which their steps can be told from the model's.
  SourcePtr source = std::make_shared<SourceLocation>();
};

/// Guards for the inputs that flow into `rounded`, the values that are put on calibrated steps.
Guards calibrated_guards(const Module& module, const Values& rounded, const Samples& samples);

/// Who runs the guards, which decides the nodes that are quickest.
enum class GuardRunner : uint8_t { kCpu, kGpu, kXnnpack };

/// A call that fails the guard of an input changes neither state nor inputs.
void add_guards(Module& module, const Guards& guards, GuardRunner runner);

}  // namespace rushlight
