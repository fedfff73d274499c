#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/json_value.h"

namespace rushlight::tasks {

/// Rewrites a text before it is split into words.
class Normalizer {
 public:
  explicit Normalizer(JsonValue tokenizer);

  std::string operator()(std::string text) const;

 private:
  std::vector<std::function<std::string(const std::string&)>> stages_;
};

}  // namespace rushlight::tasks
