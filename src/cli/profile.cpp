#include "cli/profile.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "cli/description.h"
#include "cli/text.h"

namespace rushlight::cli {
namespace {

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

}  // namespace

void Profiler::before_step(int /*step*/) { current_ = Stopwatch(); }

void Profiler::after_step(int step, std::span<const TensorView> /*inputs*/,
                          std::span<const TensorView> /*outputs*/) {
  const double seconds = current_.seconds();
  seconds_ += seconds;
  steps_[step].seconds += seconds;
  ++steps_[step].calls;
}

std::vector<Profiler::KernelTotal> Profiler::kernel_totals() const {
  std::map<std::pair<std::string_view, std::string_view>, Total> totals;
  for (int i = 0; i < method_.step_count(); ++i) {
    const StepInfo step = method_.step(i);
    Total& total = totals[{step.kernel, step.backend}];
    total.seconds += steps_[i].seconds;
    total.calls += steps_[i].calls;
  }
  std::vector<KernelTotal> sorted;
  sorted.reserve(totals.size());
  for (const auto& [key, total] : totals) sorted.push_back({key.first, key.second, total});
  std::ranges::sort(sorted, {}, [](const KernelTotal& entry) { return -entry.total.seconds; });
  return sorted;
}

std::string Profiler::text(int64_t runs) const {
  const auto time = [&](const Total& total) { return format_seconds(ratio(total.seconds, runs)); };
  const auto share = [&](const Total& total) {
    return fmt::format("{:.1f}%", 100 * ratio(total.seconds, seconds_));
  };

  Table steps(">>><<<");
  steps.add({"step", "time", "share", "kernel", "backend", "source"});
  for (int i = 0; i < method_.step_count(); ++i) {
    const StepInfo step = method_.step(i);
    steps.add({std::to_string(i), time(steps_[i]), share(steps_[i]), std::string(step.kernel),
               std::string(step.backend), origin_of(step)});
  }
  Table kernels(">>><<");
  kernels.add({"calls", "time", "share", "kernel", "backend"});
  for (const auto& [kernel, backend, total] : kernel_totals()) {
    kernels.add({fmt::format("{:g}", ratio(total.calls, runs)), time(total), share(total),
                 std::string(kernel), std::string(backend)});
  }
  return fmt::format("By step, the mean of {}:\n{}\nBy kernel:\n{}", count_of(runs, "run"),
                     steps.text(), kernels.text());
}

Json Profiler::json(int64_t runs) const {
  const auto entry = [&](Json::Members members, const Total& total) {
    members.emplace_back("calls", ratio(total.calls, runs));
    members.emplace_back("ms", 1e3 * ratio(total.seconds, runs));
    members.emplace_back("share", ratio(total.seconds, seconds_));
    return Json::object(members);
  };

  std::vector<Json> steps;
  steps.reserve(steps_.size());
  for (int i = 0; i < method_.step_count(); ++i) {
    steps.push_back(entry(json_members(method_.step(i)), steps_[i]));
  }
  std::vector<Json> kernels;
  for (const auto& [kernel, backend, total] : kernel_totals()) {
    kernels.push_back(entry({{"kernel", kernel}, {"backend", backend}}, total));
  }
  return Json::object(
      {{"runs", runs}, {"steps", Json::array(steps)}, {"kernels", Json::array(kernels)}});
}

}  // namespace rushlight::cli
