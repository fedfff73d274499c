// One call of a model, to be repeated and timed.
#pragma once

#include <optional>
#include <vector>

#include "cli/open_model.h"
#include "cli/profile.h"
#include "frontend/inputs.h"

namespace rushlight::cli {

class Workload {
 public:
  /// Chooses the inputs, and makes the first call.
  Workload(OpenModel& open, const CallRequest& request);

  const MethodInfo& method() const { return method_; }
  /// "given", "sample" or "generated".
  std::string_view input_origin() const { return input_origin_; }
  double first_seconds() const { return first_seconds_; }

  double time_once(StepObserver* observer = nullptr);
  /// The time of each run, sorted.
  std::vector<double> measure(const Duration& duration, StepObserver* observer = nullptr);
  Profile profile(const Duration& duration);
  /// One run in the Trace Event Format, which Perfetto and Chrome open.
  Json trace();

 private:
  Result<double> try_once();

  Model& model_;
  int index_;
  MethodInfo method_;
  std::optional<Arguments> arguments_;
  std::string_view input_origin_;
  double first_seconds_ = 0;
};

}  // namespace rushlight::cli
