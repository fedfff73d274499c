// Finds and removes the repetition loops that a decoder can fall into.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "rushlight/tokenizer.h"

namespace rushlight::tasks {

/// How many times smaller zlib's format makes the bytes.
double compression_ratio(std::string_view bytes);

/// How many tokens the longest loop has: a phrase that repeats three or more times in a row, over
/// at least 16 tokens. Tokens from `timestamp_begin` on are timestamps, and are passed over.
size_t loop_length(std::span<const Token> tokens, Token timestamp_begin);

/// Keeps one repeat of each loop, or three of a very short phrase.
void cut_loops(std::vector<Token>& tokens, Token timestamp_begin);

}  // namespace rushlight::tasks
