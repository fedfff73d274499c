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
  /// Whether the model may replace NaN and infinity. The limit then applies only to finite values,
  /// and the others are checked for at the nodes that would lose them.
  bool allows_non_finite = false;
};

struct Guards {
  std::map<std::string, std::vector<InputGuard>> by_method;
  /// Whether an activation that may not be finite is checked where it is quantized.
  bool checks_quantization = false;
  /// The other nodes that turn NaN into numbers, whose operands are checked likewise. May be empty.
  std::function<bool(const Node& node)> loses_nans;
  /// The source location of all guard nodes, which tells their steps from the model's.
  SourcePtr source = std::make_shared<SourceLocation>();
};

/// Guards for the inputs that flow into `rounded`, the statically quantized activations.
Guards calibrated_guards(const Module& module, const Values& rounded, const Samples& samples);

/// The runtime that runs the guards, which decides the fastest way to write them.
enum class GuardTarget : uint8_t { kCpu, kGpu, kXnnpack };

/// A call that fails the guard of an input changes neither state nor inputs.
void add_guards(Module& module, const Guards& guards, GuardTarget runner);

}  // namespace rushlight
