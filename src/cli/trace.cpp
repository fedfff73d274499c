#include "cli/trace.h"

#include "frontend/description.h"

namespace rushlight::cli {

void Tracer::before_step(int step) {
  if (events_.empty()) clock_ = Stopwatch();
  const double now = clock_.seconds();
  events_.push_back({step, now, now});
}

void Tracer::after_step(int /*step*/, std::span<const TensorView> /*inputs*/,
                        std::span<const TensorView> /*outputs*/) {
  events_.back().end = clock_.seconds();
}

// The GPU gives only durations, so its steps are laid end to end.
void Tracer::after_device_step(int step, double seconds) {
  const double start = events_.empty() ? 0 : events_.back().end;
  events_.push_back({step, start, start + seconds});
}

Json Tracer::json() const {
  constexpr double kMicroseconds = 1e6;
  constexpr std::string_view kCompleteEvent = "X";
  std::vector<Json> events;
  events.reserve(events_.size());
  for (const Event& event : events_) {
    const StepInfo step = method_.step(event.step);
    events.push_back(Json::object({{"name", step.kernel},
                                   {"cat", step.backend},
                                   {"ph", kCompleteEvent},
                                   {"ts", Json::fixed(kMicroseconds * event.start)},
                                   {"dur", Json::fixed(kMicroseconds * (event.end - event.start))},
                                   {"pid", 1},
                                   {"tid", 1},
                                   {"args", Json::object(json_members(step))}}));
  }
  return Json::object({{"traceEvents", Json::array(events)}});
}

}  // namespace rushlight::cli
