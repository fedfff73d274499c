#pragma once

#include <vector>

#include "frontend/json.h"
#include "rushlight/session.h"
#include "support/stopwatch.h"

namespace rushlight::cli {

/// Records when each step of one method ran.
class Tracer final : public StepObserver {
 public:
  explicit Tracer(const MethodInfo& method) : method_(method) {
    events_.reserve(method.step_count());
  }

  void before_step(int step) override;
  void after_step(int step, std::span<const TensorView> inputs,
                  std::span<const TensorView> outputs) override;
  void after_device_step(int step, double seconds) override;

  /// In the Trace Event Format, which Perfetto and Chrome open.
  Json json() const;

 private:
  struct Event {
    int step;
    double start;
    double end;
  };

  MethodInfo method_;
  std::vector<Event> events_;
  Stopwatch clock_;
};

}  // namespace rushlight::cli
