#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/json_value.h"

namespace rushlight::tasks {

/// A pre-token: no token spans two of these.
struct Word {
  std::string text;
  bool is_first = false;  ///< It starts the whole text.
};

class PreTokenizer {
 public:
  explicit PreTokenizer(JsonValue tokenizer);

  /// No word is empty.
  std::vector<Word> split(Word text) const;

 private:
  /// Appends what becomes of a word.
  using Stage = std::function<void(Word word, std::vector<Word>& out)>;

  void add_byte_level(JsonValue stage);
  void add_metaspace(JsonValue stage);

  std::vector<Stage> stages_;
};

}  // namespace rushlight::tasks
