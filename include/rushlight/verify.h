// Holds a compiled program to a plainer run of the same model, and finds where they part.
#pragma once

#include "rushlight/compiler.h"
#include "rushlight/model.h"

namespace rushlight {

struct VerifyOptions {
  CompileOptions compile;
  /// For the compiled program. The plain run gets only its custom ops, seed and check.
  ModelOptions model;
  /// If empty, "forward" or the only method.
  std::string method;
  /// Gives the method's flat inputs. By default, those that it was exported with.
  std::function<Sample(const MethodInfo& method)> inputs;
  /// Gives the right values of the exported graph's nodes of these names, or with no names the
  /// method's outputs. By default they come from the reference kernels, with nothing optimized.
  std::function<Sample(std::span<const std::string> names)> expected;
};

struct Verification {
  struct Difference {
    bool is_acceptable = true;
    double largest = 0;     ///< Between any two elements. Infinite if the shapes differ.
    double snr = 0;         ///< In decibels.
    bool is_judged = true;  ///< False only if it has no elements.
    double agreement = 1;   ///< The share of the elements that are equal.
  };

  struct Layer {
    std::string op;  ///< Such as "aten.conv2d.default".
    std::string module;
    std::string line;
    Difference difference;
  };

  std::vector<Difference> outputs;
  /// Set unless the outputs, the state and the inputs are all acceptable after a call: the first op
  /// after which the model, cut off there and compiled, is not.
  std::optional<Layer> first_divergence;
  /// What the user should hear about the model itself, as in CompiledProgram::notes.
  std::vector<std::string> notes;
};

/// docs/cli.md says what is acceptable. Throws Error.
Verification verify(const ModelSource& source, const VerifyOptions& options);

}  // namespace rushlight
