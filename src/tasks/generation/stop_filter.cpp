#include "tasks/generation/stop_filter.h"

#include <algorithm>

#include "support/error.h"
#include "support/utf8.h"

namespace rushlight::tasks {

StopFilter::StopFilter(std::span<const std::string> stops) : stops_(stops) {
  for (const std::string& stop : stops) {
    if (stop.empty()) fail("stop: expected some text, found none");
    require_utf8(stop, "stop");
  }
}

std::string StopFilter::push(std::string_view text, bool is_last) {
  if (has_stopped_) return {};
  held_ += text;
  size_t sure = held_.size();
  for (const std::string& stop : stops_) sure = std::min(sure, held_.find(stop));
  has_stopped_ = sure < held_.size();
  for (size_t at = 0; !has_stopped_ && !is_last && at < sure; ++at) {
    const std::string_view tail = std::string_view(held_).substr(at);
    if (std::ranges::any_of(stops_,
                            [&](const std::string& stop) { return stop.starts_with(tail); }))
      sure = at;
  }
  std::string ready = held_.substr(0, sure);
  held_.erase(0, sure);
  return ready;
}

}  // namespace rushlight::tasks
