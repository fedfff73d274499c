// The normalizers that rewrite a text one character at a time. Each takes UTF-8.
#pragma once

#include <string>
#include <string_view>

namespace rushlight::tasks {

/// Unicode's White_Space.
bool is_white_space(char32_t code);

/// Pays no heed to a letter's neighbours, so a final sigma is like any other.
std::string lower_cased(std::string_view text);
std::string without_marks(std::string_view text);
std::string without_nonspacing_marks(std::string_view text);
/// Both drop control characters and turn other white space into spaces, and differ in which.
std::string cleaned_for_bert(std::string_view text);
std::string cleaned_for_nmt(std::string_view text);
std::string with_spaces_around_ideographs(std::string_view text);

}  // namespace rushlight::tasks
