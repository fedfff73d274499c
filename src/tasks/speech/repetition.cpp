#include "tasks/speech/repetition.h"

#include <memory>
#include <new>
#include <string>

#include <libdeflate.h>

namespace rushlight::tasks {
namespace {

struct Loop {
  size_t length = 0;
  /// The range of tokens to remove.
  size_t begin = 0;
  size_t end = 0;
};

Loop longest_loop(std::span<const Token> tokens, Token timestamp_begin) {
  constexpr size_t kMinRepeats = 3;
  constexpr size_t kMinLength = 16;
  constexpr size_t kShortPhrase = 3;
  std::vector<size_t> places;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i] < timestamp_begin) places.push_back(i);
  }
  Loop longest;
  for (size_t period = 1; period * kMinRepeats <= places.size(); ++period) {
    const size_t kept = period <= kShortPhrase ? kMinRepeats * period : period;
    size_t length = period;
    for (size_t i = period; i < places.size(); ++i) {
      length = tokens[places[i]] == tokens[places[i - period]] ? length + 1 : period;
      if (length > longest.length && length >= kMinLength && length >= kMinRepeats * period)
        longest = {length, places[i + 1 - length + kept], places[i] + 1};
    }
  }
  return longest;
}

}  // namespace

double compression_ratio(std::string_view bytes) {
  constexpr int kUsualLevel = 6;
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
      libdeflate_alloc_compressor(kUsualLevel), libdeflate_free_compressor);
  if (compressor == nullptr) throw std::bad_alloc();
  std::string packed(libdeflate_zlib_compress_bound(compressor.get(), bytes.size()), '\0');
  const size_t size = libdeflate_zlib_compress(compressor.get(), bytes.data(), bytes.size(),
                                               packed.data(), packed.size());
  return static_cast<double>(bytes.size()) / static_cast<double>(size);
}

size_t loop_length(std::span<const Token> tokens, Token timestamp_begin) {
  return longest_loop(tokens, timestamp_begin).length;
}

void cut_loops(std::vector<Token>& tokens, Token timestamp_begin) {
  for (Loop loop; (loop = longest_loop(tokens, timestamp_begin)).length > 0;) {
    tokens.erase(tokens.begin() + static_cast<ptrdiff_t>(loop.begin),
                 tokens.begin() + static_cast<ptrdiff_t>(loop.end));
  }
}

}  // namespace rushlight::tasks
