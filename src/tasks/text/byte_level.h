// GPT-2's alphabet, in which a visible character stands for each of the 256 bytes.
#pragma once

#include <string>
#include <string_view>

namespace rushlight::tasks {

std::string to_byte_alphabet(std::string_view bytes);
/// A token that has other characters, as an added one may, stands for itself.
std::string from_byte_alphabet(std::string_view token);

}  // namespace rushlight::tasks
