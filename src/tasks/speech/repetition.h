// Finds and cuts the loops into which a decoder falls.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "rushlight/tokenizer.h"

namespace rushlight::tasks {

/// How many times smaller zlib's format makes the bytes.
double compression_ratio(std::string_view bytes);

/// How many tokens the longest loop has: a phrase that is said three times or more on end, and
/// fills a line or so. Tokens from `first_time` on are timestamps, and are passed over.
size_t loop_length(std::span<const Token> tokens, Token first_time);

/// Leaves one turn of each loop, or three of a very short phrase.
void cut_loops(std::vector<Token>& tokens, Token first_time);

}  // namespace rushlight::tasks
