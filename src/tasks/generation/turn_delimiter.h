#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace rushlight::tasks {

/// The plain text that separates two turns, in a chat template with no special token for that.
class TurnDelimiter {
 public:
  explicit TurnDelimiter(std::string_view text);

  /// Without the white space around it.
  const std::string& core() const { return core_; }

  /// Whether an occurrence of the delimiter overlaps bytes [begin, end) of `prompt`. The white
  /// space around it may differ, but it must start or end a line if it does so in the template.
  /// With `is_exact`, the white space before it must be the template's.
  bool is_spelled(std::string_view prompt, size_t begin, size_t end, bool is_exact) const;

 private:
  bool fits_between(std::string_view before, std::string_view after) const;

  std::string leading_;
  std::string core_;
  std::string trailing_;
};

}  // namespace rushlight::tasks
