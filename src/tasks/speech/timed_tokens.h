// From tokens with times to a transcript.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "rushlight/transcriber.h"

namespace rushlight::tasks {

/// Whether a token starts with a space, or with a letter of a script that is written without them.
bool starts_word(std::string_view text);
std::string trim_spaces(std::string_view text);
/// Removes ASCII case, spaces and punctuation, on which two windows often differ.
std::string normalized_letters(std::string_view text);

/// Continues `tokens` with those of a window that overlaps theirs from `begin` to `end`.
/// Recognition is poor near a window's edge, so they are spliced near the middle: at a word that
/// both have at the same time, or else in a gap between words.
void join_windows(std::vector<TimedToken>& tokens, const std::vector<TimedToken>& next,
                  double begin, double end);

/// Tells `options.on_words` of the words that the tokens form, if there are any.
void report_words(const TranscribeOptions& options, std::span<const TimedToken> tokens);
/// Of `tokens`, only the first `final` can no longer change. Returns how many form whole words.
template <class Span>
size_t whole_words_among(const std::vector<Span>& tokens, size_t final) {
  for (size_t i = final; i-- > 0;) {
    if (starts_word(tokens[i].text)) return i;
  }
  return 0;
}

/// Fills in the text, the words and the segments.
Transcript transcript_of(std::vector<TimedToken> tokens);

}  // namespace rushlight::tasks
