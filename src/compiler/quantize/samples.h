// The sample inputs on which a module is calibrated and measured.
#pragma once

#include <functional>

#include "compiler/ir/module.h"
#include "compiler/quantize/scheme.h"

namespace rushlight {

/// A list for each method.
using Samples = std::vector<std::vector<Sample>>;

using SampleSource = decltype(QuantizationOptions::calibration);

/// The inputs that a method was exported with. Throws Error if there are none.
using ExampleInputs = std::function<Sample(const Method& method)>;

/// Asks `source`, which may be empty, for each method's samples. Throws Error, with `purpose` and
/// the sample's index, unless each fits its method and is finite.
Samples samples_from(const SampleSource& source, std::string_view purpose, const Module& module,
                     const QuantizerConfig& settings);

/// The first `count` of each list.
Samples first_of(Samples samples, size_t count);
int64_t total_of(const Samples& samples);
/// Whether there is one sample, whose inputs each repeat one value, as `zeros` and `ones` do.
bool are_blank(const std::vector<Sample>& samples);

/// Counts the steps of one stage for QuantizationOptions::progress.
class Progress {
 public:
  Progress(const QuantizationOptions& options, std::string_view stage, int64_t total);
  void step();
  void finish();

 private:
  void show() const;

  const QuantizationOptions& options_;
  std::string_view stage_;
  int64_t done_ = 0;
  int64_t total_;
};

}  // namespace rushlight
