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

  /// A character of the result is markup only if it comes entirely from markup.
  MarkedText operator()(MarkedText text) const;
  std::string operator()(std::string_view text) const { return (*this)({text, true}).text(); }

 private:
  void add(Rewrite rewrite);
  void add_bert(JsonValue stage);

  std::vector<std::function<MarkedText(const MarkedText&)>> stages_;
};

}  // namespace rushlight::tasks
