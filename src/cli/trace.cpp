#include "cli/workload.h"
#include "frontend/description.h"

namespace rushlight::cli {
namespace {

/// Records when each step ran.
struct Tracer final : StepObserver {
  struct Event {
    int step;
    double start;
    double end;
  };

  void before_step(int step) override {
    if (events.empty()) clock = Stopwatch();
    const double now = clock.seconds();
    events.push_back({step, now, now});
  }

  void after_step(int /*step*/, std::span<const TensorView> /*inputs*/,
                  std::span<const TensorView> /*outputs*/) override {
    events.back().end = clock.seconds();
  }

  // The GPU gives only durations, so its steps are laid end to end.
  void after_device_step(int step, double seconds) override {
    const double start = events.empty() ? 0 : events.back().end;
    events.push_back({step, start, start + seconds});
  }

  std::vector<Event> events;
  Stopwatch clock;
};

}  // namespace

Json Workload::trace() {
  constexpr double kMicroseconds = 1e6;
  constexpr std::string_view kCompleteEvent = "X";
  Tracer tracer;
  tracer.events.reserve(method_.step_count());
  time_once(&tracer);
  const auto describe = [&](const Tracer::Event& event) {
    const StepInfo step = method_.step(event.step);
    return Json::object({{"name", step.kernel},
                         {"cat", step.backend},
                         {"ph", kCompleteEvent},
                         {"ts", Json::fixed(kMicroseconds * event.start)},
                         {"dur", Json::fixed(kMicroseconds * (event.end - event.start))},
                         {"pid", 1},
                         {"tid", 1},
                         {"args", Json::object(json_members(step))}});
  };
  return Json::object({{"traceEvents", Json::array(tracer.events, describe)}});
}

}  // namespace rushlight::cli
