// The classes of characters that BERT's stages use. `tokenizers` takes them from Unicode 8, so a
// Unicode library of today would give other tokens for some 500 characters.
#pragma once

#include <span>

namespace rushlight::tasks {

struct CodeRange {
  char32_t first;
  char32_t last = first;
};

// Each is sorted.

/// With all of ASCII's signs.
std::span<const CodeRange> bert_punctuation();
std::span<const CodeRange> bert_nonspacing_marks();
/// Control, format and private-use characters, and U+FFFD. Tabs and line ends are not among them.
std::span<const CodeRange> bert_dropped_characters();

}  // namespace rushlight::tasks
