#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/machine.h"
#include "format/work.h"
#include "frontend/json.h"
#include "rushlight/session.h"
#include "support/stopwatch.h"

namespace rushlight::cli {

struct StepTotal {
  double seconds = 0;
  int64_t calls = 0;
  Work work;
};

/// Adds up the time and work of each step of one method.
class Profiler final : public StepObserver {
 public:
  explicit Profiler(const MethodInfo& method) : method_(method), totals_(method.step_count()) {}

  void before_step(int step) override;
  void after_step(int step, std::span<const TensorView> inputs,
                  std::span<const TensorView> outputs) override;
  void after_device_step(int step, double seconds) override;

  const std::vector<StepTotal>& totals() const { return totals_; }

 private:
  MethodInfo method_;
  std::vector<StepTotal> totals_;
  Stopwatch current_;
};

/// The means over some runs, by step and then by kernel.
class Profile {
 public:
  Profile(const MethodInfo& method, std::span<const StepTotal> totals, int64_t runs, Limits limits);

  std::string text() const;
  Json json() const;

 private:
  struct Entry {
    StepInfo info;
    StepTotal total;
    double floor_seconds = 0;  // The least that the limits allow.

    Entry& operator+=(const Entry& other);
  };

  std::vector<std::string> cells(const Entry& entry, std::string first) const;
  Json json(const Entry& entry, Json::Members members) const;

  std::vector<Entry> steps_;
  std::vector<Entry> kernels_;  // The slowest first.
  Entry all_;
  double runs_;
  Limits limits_;
};

}  // namespace rushlight::cli
