#include "cli/profile.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "format/cpu_kernels.h"
#include "frontend/description.h"
#include "frontend/text.h"

namespace rushlight::cli {
namespace {

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

// A multiply-add counts as two.
double operations_of(const Work& work) { return 2 * work.products(); }

double arithmetic_seconds(const Work& work, const Limits& limits) {
  return 2 * (work.float_products / limits.flops + work.integer_products / limits.integer_ops);
}

// Empty for a kernel that the app supplies.
std::string_view op_of(const StepInfo& step) {
  const std::string_view kernel = step.kernel.substr(0, step.kernel.find('+'));
  if (step.backend != "cpu") return step.backend == "reference" ? kernel : "";
  const auto rows = cpu_kernel::rows();
  const auto row = std::ranges::find(rows, kernel, &cpu_kernel::Row::name);
  return row != rows.end() ? row->op : "";
}

}  // namespace

void Profiler::before_step(int /*step*/) { current_ = Stopwatch(); }

void Profiler::after_step(int step, std::span<const TensorView> inputs,
                          std::span<const TensorView> outputs) {
  StepTotal& total = totals_[step];
  total.seconds += current_.seconds();
  ++total.calls;
  total.work += work_of(op_of(method_.step(step)), {inputs, outputs});
}

// It counts no work, since that is held against the CPU's limits.
void Profiler::after_device_step(int step, double seconds) {
  totals_[step].seconds += seconds;
  ++totals_[step].calls;
}

Profile::Entry& Profile::Entry::operator+=(const Entry& other) {
  info = other.info;
  total.seconds += other.total.seconds;
  total.calls += other.total.calls;
  total.work += other.total.work;
  floor_seconds += other.floor_seconds;
  return *this;
}

Profile::Profile(const MethodInfo& method, std::span<const StepTotal> totals, int64_t runs,
                 Limits limits)
    : runs_(static_cast<double>(runs)), limits_(limits) {
  std::map<std::pair<std::string_view, std::string_view>, Entry> kernels;
  for (int i = 0; i < method.step_count(); ++i) {
    const Work& work = totals[i].work;
    const Entry step = {method.step(i), totals[i],
                        std::max(arithmetic_seconds(work, limits), work.bytes / limits.bandwidth)};
    steps_.push_back(step);
    kernels[{step.info.kernel, step.info.backend}] += step;
    all_ += step;
  }
  for (const auto& [key, entry] : kernels) kernels_.push_back(entry);
  std::ranges::sort(kernels_, {}, [](const Entry& entry) { return -entry.total.seconds; });
}

std::vector<std::string> Profile::cells(const Entry& entry, std::string first) const {
  const auto& [seconds, calls, work] = entry.total;
  const bool is_arithmetic = arithmetic_seconds(work, limits_) > work.bytes / limits_.bandwidth;
  const std::string_view unit = !is_arithmetic            ? "GB/s"
                                : work.float_products > 0 ? "GFLOP/s"
                                                          : "GOP/s";
  const double rate = ratio(is_arithmetic ? operations_of(work) : work.bytes, seconds);
  return {std::move(first),
          format_seconds(seconds / runs_),
          fmt::format("{:.1f}%", 100 * ratio(seconds, all_.total.seconds)),
          rate == 0 ? "" : fmt::format("{:.1f} {:7}", rate / 1e9, unit),
          rate == 0 ? "" : fmt::format("{:.0f}%", 100 * ratio(entry.floor_seconds, seconds)),
          std::string(entry.info.kernel),
          std::string(entry.info.backend)};
}

std::string Profile::text() const {
  Table steps(">>>>><<<");
  steps.add({"step", "time", "share", "rate", "of limit", "kernel", "backend", "source"});
  for (size_t i = 0; i < steps_.size(); ++i) {
    std::vector<std::string> row = cells(steps_[i], std::to_string(i));
    row.push_back(origin_of(steps_[i].info));
    steps.add(std::move(row));
  }
  Table kernels(">>>>><<");
  kernels.add({"calls", "time", "share", "rate", "of limit", "kernel", "backend"});
  const auto add = [&](const Entry& entry) {
    kernels.add(cells(entry, fmt::format("{:g}", static_cast<double>(entry.total.calls) / runs_)));
  };
  std::ranges::for_each(kernels_, add);
  add({{.kernel = "all"}, all_.total, all_.floor_seconds});
  return fmt::format(
      "Limits: {:.1f} GFLOP/s in float32, {:.1f} GOP/s in int8, {:.1f} GB/s from memory.\n\n"
      "By step, the mean of {}:\n{}\nBy kernel:\n{}",
      limits_.flops / 1e9, limits_.integer_ops / 1e9, limits_.bandwidth / 1e9,
      count_of(static_cast<int64_t>(runs_), "run"), steps.text(), kernels.text());
}

Json Profile::json(const Entry& entry, Json::Members members) const {
  const auto& [seconds, calls, work] = entry.total;
  members.insert(members.end(), {{"calls", static_cast<double>(calls) / runs_},
                                 {"ms", 1e3 * seconds / runs_},
                                 {"operations", static_cast<int64_t>(operations_of(work) / runs_)},
                                 {"bytes", static_cast<int64_t>(work.bytes / runs_)},
                                 {"share", ratio(seconds, all_.total.seconds)},
                                 {"share_of_limit", ratio(entry.floor_seconds, seconds)}});
  return Json::object(members);
}

Json Profile::json() const {
  std::vector<Json> steps;
  steps.reserve(steps_.size());
  for (const Entry& step : steps_) steps.push_back(json(step, json_members(step.info)));
  std::vector<Json> kernels;
  kernels.reserve(kernels_.size());
  for (const Entry& entry : kernels_) {
    kernels.push_back(
        json(entry, {{"kernel", entry.info.kernel}, {"backend", entry.info.backend}}));
  }
  const Json limits = Json::object({{"flops", limits_.flops},
                                    {"integer_ops", limits_.integer_ops},
                                    {"bandwidth", limits_.bandwidth}});
  return Json::object({{"runs", static_cast<int64_t>(runs_)},
                       {"limits", limits},
                       {"steps", Json::array(steps)},
                       {"kernels", Json::array(kernels)}});
}

}  // namespace rushlight::cli
