#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/json.h"
#include "cli/stopwatch.h"
#include "rushlight/session.h"

namespace rushlight::cli {

/// Adds up the time of each step of one method.
class Profiler final : public StepObserver {
 public:
  explicit Profiler(const MethodInfo& method) : method_(method), steps_(method.step_count()) {}

  void before_step(int step) override;
  void after_step(int step, std::span<const TensorView> inputs,
                  std::span<const TensorView> outputs) override;

  /// Both give means over the `runs` that were observed: by step, then by kernel.
  std::string text(int64_t runs) const;
  Json json(int64_t runs) const;

 private:
  struct Total {
    double seconds = 0;
    int64_t calls = 0;
  };
  struct KernelTotal {
    std::string_view kernel;
    std::string_view backend;
    Total total;
  };

  /// The slowest first.
  std::vector<KernelTotal> kernel_totals() const;

  MethodInfo method_;
  std::vector<Total> steps_;
  double seconds_ = 0;  // Of all steps.
  Stopwatch current_;
};

}  // namespace rushlight::cli
