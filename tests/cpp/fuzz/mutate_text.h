#pragma once

#include <string>

namespace rushlight::fuzz {

/// Changes a number, a string or an item of a list, and leaves the syntax whole. Most changes to
/// the bytes of JSON or of the text form get no further than the lexer.
void mutate_text(std::string& text, unsigned seed);

}  // namespace rushlight::fuzz
