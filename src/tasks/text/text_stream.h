// From tokens back to text. This is all that speech models need of a tokenizer.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "rushlight/tokenizer.h"
#include "tasks/text/normalizer.h"

namespace rushlight::tasks {

/// The tokenizer's decoder, which gives the bytes that each token stands for.
class Spellings {
 public:
  /// With a normalizer, the added tokens that are found in normalized text are spelled that way.
  explicit Spellings(JsonValue tokenizer, const Normalizer* normalizer = nullptr);

  /// None for a special token, or one that the vocabulary lacks.
  std::optional<std::string> bytes_of(Token token, bool is_first) const;
  /// How many spaces come off the start of a text.
  int64_t stripped_spaces() const { return stripped_spaces_; }

 private:
  void add_decoder(JsonValue stage, bool is_fused);

  std::vector<std::string> tokens_;  // Empty where there is nothing to show.
  std::vector<std::function<std::string(const std::string& token, bool is_first)>> stages_;
  int64_t stripped_spaces_ = 0;
};

/// Gives text as tokens arrive, in whole characters.
class TextStream {
 public:
  /// A stream that does not start its text keeps the space before its first word.
  TextStream(const Spellings& spellings, bool starts_text)
      : spellings_(spellings),
        is_first_(starts_text),
        spaces_to_strip_(starts_text ? spellings.stripped_spaces() : 0) {}

  std::string push(Token token);
  /// U+FFFD if the last character is unfinished.
  std::string finish();

 private:
  const Spellings& spellings_;
  bool is_first_;
  int64_t spaces_to_strip_;
  std::string pending_;
};

}  // namespace rushlight::tasks
