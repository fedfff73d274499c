#pragma once

#include <span>
#include <string>
#include <string_view>

namespace rushlight::tasks {

/// Ends a stream of text before the first of some strings, holding back what may be one's start.
class StopFilter {
 public:
  /// The strings must outlive the filter. Throws if one is empty or is not UTF-8.
  explicit StopFilter(std::span<const std::string> stops);

  /// Returns the text that is now sure to stay. With `is_last`, nothing is held back.
  std::string push(std::string_view text, bool is_last);
  bool has_stopped() const { return has_stopped_; }

 private:
  std::span<const std::string> stops_;
  std::string held_;
  bool has_stopped_ = false;
};

}  // namespace rushlight::tasks
