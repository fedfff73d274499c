#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rushlight::tasks {

/// Ends a text stream before the first stop string. It holds back text that may be a prefix of one.
class StopFilter {
 public:
  /// Throws if a string is empty or is not UTF-8.
  explicit StopFilter(std::vector<std::string> stops);

  /// Notes a token that the text does not show, such as a special one. A stop string may match all
  /// of its spelling or skip it. The next `push` acts on it, and `spelling` must outlive the
  /// filter.
  void add_hidden(std::string_view spelling);
  /// Returns the text that is now sure to stay. With `is_last`, nothing is held back.
  std::string push(std::string_view text, bool is_last);
  bool has_stopped() const { return has_stopped_; }

 private:
  /// A hidden token, or else a byte of the text.
  struct Unit {
    std::string_view hidden;
    char byte = 0;
  };
  enum class Match : uint8_t { kNone, kUnfinished, kWhole };

  Match match_at(size_t at, std::string_view stop) const;
  size_t first_match(Match wanted) const;

  std::vector<std::string> stops_;
  std::vector<Unit> held_;
  bool has_stopped_ = false;
};

}  // namespace rushlight::tasks
