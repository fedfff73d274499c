#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/json_value.h"
#include "tasks/text/marked_text.h"

namespace rushlight::tasks {

/// Rewrites a text before it is split into words.
class Normalizer {
 public:
  using Rewrite = std::function<std::string(std::string_view)>;

  explicit Normalizer(JsonValue tokenizer);

  /// A character of the result is markup only if it comes entirely from markup. `is_first`, if
  /// given, is cleared when the first character is dropped: Metaspace then sees no start of a text.
  MarkedText operator()(MarkedText text, bool* is_first = nullptr) const;
  std::string operator()(std::string_view text) const { return (*this)({text, true}).text(); }

 private:
  struct Stage {
    std::function<MarkedText(const MarkedText&)> apply;
    bool may_drop_start = false;
  };

  void add(Rewrite rewrite, bool may_drop_start = false);
  void add_filter(Rewrite rewrite) { add(std::move(rewrite), true); }
  void add_bert(JsonValue stage);

  std::vector<Stage> stages_;
};

}  // namespace rushlight::tasks
