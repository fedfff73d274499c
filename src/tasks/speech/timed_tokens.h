// From tokens with times to a transcript. A token whose text starts with a space starts a word.
#pragma once

#include <string_view>
#include <vector>

#include "rushlight/transcriber.h"

namespace rushlight::tasks {

std::string trim_spaces(std::string_view text);
/// Removes ASCII case, spaces and punctuation, on which two windows often differ.
std::string normalized_letters(std::string_view text);

/// Continues `tokens` with those of a window that overlaps theirs from `begin` to `end`.
/// Recognition is poor near a window's edge, so they are spliced near the middle: at a word that
/// both have at the same time, or else in a gap between words.
void join_windows(std::vector<TimedToken>& tokens, const std::vector<TimedToken>& next,
                  double begin, double end);

/// Fills in the text, the words and the segments.
Transcript transcript_of(std::vector<TimedToken> tokens);

}  // namespace rushlight::tasks
