#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "rushlight/tokenizer.h"

namespace rushlight::tasks {

/// The tokens that give a prompt its structure, such as the start of a turn.
using Markers = std::unordered_set<Token>;

/// A text in which some ranges are markup, such as a chat template's own text. Only markup can
/// spell a marker.
class MarkedText {
 public:
  MarkedText() = default;
  MarkedText(std::string_view text, bool is_markup) { append(text, is_markup); }

  const std::string& text() const { return text_; }
  /// Whether all of these bytes are markup.
  bool is_markup(size_t begin, size_t end) const {
    return std::all_of(flag_at(begin), flag_at(end), std::identity());
  }
  /// Where the range of markup or of plain text that has the byte `at` ends.
  size_t range_end(size_t at) const {
    return std::find(flag_at(at), is_markup_.end(), !is_markup_[at]) - is_markup_.begin();
  }

  void append(std::string_view text, bool is_markup) {
    text_ += text;
    is_markup_.resize(text_.size(), is_markup);
  }
  void append(const MarkedText& other, size_t begin, size_t end) {
    text_.append(other.text_, begin, end - begin);
    is_markup_.insert(is_markup_.end(), other.flag_at(begin), other.flag_at(end));
  }

 private:
  std::vector<bool>::const_iterator flag_at(size_t at) const {
    return is_markup_.begin() + static_cast<ptrdiff_t>(at);
  }

  std::string text_;
  std::vector<bool> is_markup_;  // For each byte.
};

}  // namespace rushlight::tasks
