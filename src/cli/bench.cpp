#include <algorithm>
#include <cmath>

#include "cli/workload.h"
#include "frontend/errors.h"
#include "frontend/files.h"
#include "frontend/text.h"
#include "os/process.h"

namespace rushlight::cli {
namespace {

/// Interpolates between the two nearest of the sorted values.
double quantile(std::span<const double> sorted, double share) {
  const double position = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  const double step = sorted[std::min(below + 1, sorted.size() - 1)] - sorted[below];
  return sorted[below] + step * (position - static_cast<double>(below));
}

/// Runs once more to count the GPU's submissions and transfers. Null if there is no GPU.
Json device_json(const Model& model, Workload& workload) {
  if (model.device() == nullptr) return Json::null();
  const DeviceCounters before = model.device_counters();
  workload.time_once();
  const DeviceCounters after = model.device_counters();
  return Json::object({{"name", model.device()->name},
                       {"kind", name_of(model.device()->kind)},
                       {"submissions", after.submissions - before.submissions},
                       {"dispatches", after.dispatches - before.dispatches},
                       {"uploaded_bytes", after.uploaded_bytes - before.uploaded_bytes},
                       {"downloaded_bytes", after.downloaded_bytes - before.downloaded_bytes}});
}

struct Report {
  const OpenModel& open;
  const Workload& workload;
  std::string_view path;
  std::vector<double> times;
  std::optional<int64_t> peak_memory;
};

Json::Members json_members(const Report& report) {
  const OpenModel& open = report.open;
  return {{"file", report.path},
          {"method", report.workload.method().name()},
          {"isa", open.model.isa()},
          {"threads", open.model.thread_count()},
          {"inputs", report.workload.input_origin()},
          {"runs", std::ssize(report.times)},
          {"median_ms", 1e3 * quantile(report.times, 0.5)},
          {"min_ms", 1e3 * report.times.front()},
          {"p90_ms", 1e3 * quantile(report.times, 0.9)},
          {"compile_ms", open.compile_seconds ? Json(1e3 * *open.compile_seconds) : Json::null()},
          {"load_ms", 1e3 * open.load_seconds},
          {"first_run_ms", 1e3 * report.workload.first_seconds()},
          {"peak_memory_bytes", report.peak_memory}};
}

void print(const Report& report) {
  const OpenModel& open = report.open;
  Table table("<>");
  table.add({"median", format_seconds(quantile(report.times, 0.5))});
  table.add({"min", format_seconds(report.times.front())});
  table.add({"p90", format_seconds(quantile(report.times, 0.9))});
  if (open.compile_seconds) table.add({"compile", format_seconds(*open.compile_seconds)});
  table.add({"load", format_seconds(open.load_seconds)});
  table.add({"first run", format_seconds(report.workload.first_seconds())});
  if (report.peak_memory) table.add({"peak memory", format_bytes(*report.peak_memory)});
  const DeviceInfo* gpu = open.model.device();
  const std::string device =
      gpu != nullptr ? fmt::format("{} ({}), ", printable(gpu->name), name_of(gpu->kind)) : "";
  fmt::print("{}, {}: {} on {} inputs; {}{}, {}\n{}", printable(report.path),
             printable(report.workload.method().name()), count_of(std::ssize(report.times), "run"),
             report.workload.input_origin(), device, open.model.isa(),
             count_of(open.model.thread_count(), "thread"), table.text());
}

}  // namespace

void bench_command(const BenchRequest& request) {
  if (std::isnan(request.duration.seconds))
    throw UsageError("--seconds: expected a number, found nan");
  if (request.trace) require_extension(*request.trace, ".json");
  OpenModel open = open_model(request.call.model);
  Workload workload(open, request.call);
  for (int i = 0; i < request.warmup; ++i) workload.time_once();
  const Report report = {open, workload, request.call.model.path,
                         workload.measure(request.duration), os::peak_memory_bytes()};

  // The profile has separate runs, because reading the clock at each step would skew the timings.
  std::optional<Profile> profile;
  if (request.profile) profile = workload.profile(request.duration);
  if (request.trace) write_json(*request.trace, workload.trace());

  if (request.json) {
    Json::Members members = json_members(report);
    members.emplace_back("device", device_json(open.model, workload));
    if (profile) members.emplace_back("profile", profile->json());
    fmt::print("{}\n", Json::object(members).text());
  } else {
    print(report);
    if (profile) fmt::print("\n{}", profile->text());
  }
}

}  // namespace rushlight::cli
