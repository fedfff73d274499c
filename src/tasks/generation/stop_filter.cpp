#include "tasks/generation/stop_filter.h"

#include <utility>

#include "support/error.h"
#include "support/utf8.h"

namespace rushlight::tasks {

StopFilter::StopFilter(std::vector<std::string> stops) : stops_(std::move(stops)) {
  for (const std::string& stop : stops_) {
    if (stop.empty()) fail("stop: expected some text, found none");
    require_utf8(stop, "stop");
  }
}

void StopFilter::add_hidden(std::string_view spelling) {
  if (!spelling.empty()) held_.push_back({.hidden = spelling});
}

StopFilter::Match StopFilter::match_at(size_t at, std::string_view stop) const {
  for (size_t i = at; i < held_.size() && !stop.empty(); ++i) {
    const auto& [hidden, byte] = held_[i];
    const std::string_view spelling = hidden.empty() ? std::string_view(&byte, 1) : hidden;
    if (stop.starts_with(spelling)) {
      stop.remove_prefix(spelling.size());
    } else if (hidden.empty() || i == at) {
      return Match::kNone;
    }
  }
  return stop.empty() ? Match::kWhole : Match::kUnfinished;
}

// The end of what is held, if there is none.
size_t StopFilter::first_match(Match wanted) const {
  for (size_t at = 0; at < held_.size(); ++at) {
    for (const std::string& stop : stops_) {
      if (match_at(at, stop) == wanted) return at;
    }
  }
  return held_.size();
}

std::string StopFilter::push(std::string_view text, bool is_last) {
  if (has_stopped_) return {};
  for (const char byte : text) held_.push_back({.byte = byte});
  size_t sure = first_match(Match::kWhole);
  has_stopped_ = sure < held_.size();
  if (!has_stopped_ && !is_last) sure = first_match(Match::kUnfinished);
  std::string ready;
  for (size_t i = 0; i < sure; ++i) {
    if (held_[i].hidden.empty()) ready += held_[i].byte;
  }
  held_.erase(held_.begin(), held_.begin() + static_cast<ptrdiff_t>(sure));
  return ready;
}

}  // namespace rushlight::tasks
