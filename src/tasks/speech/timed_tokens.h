// From tokens with times to a transcript. A token whose text starts with a space starts a word.
#pragma once

#include <string_view>
#include <vector>

#include "rushlight/transcriber.h"

namespace rushlight::tasks {

std::string without_margins(std::string_view text);
/// Without ASCII's case, spaces and punctuation, on which two windows often differ.
std::string letters_of(std::string_view text);

/// Continues `tokens` with those of a window that overlaps theirs from `begin` to `end`. Either
/// window hears badly near its own edge, so they change over near the middle: at a word that both
/// heard at the same time, or else where neither starts one.
void join_windows(std::vector<TimedToken>& tokens, const std::vector<TimedToken>& next,
                  double begin, double end);

/// Fills in the text, the words and the segments.
Transcript transcript_of(std::vector<TimedToken> tokens);

}  // namespace rushlight::tasks
