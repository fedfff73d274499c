#include "fuzz/mutate_text.h"

#include <array>
#include <random>
#include <string_view>

namespace rushlight::fuzz {
namespace {

struct Span {
  size_t begin = 0;
  size_t size = 0;
};

Span number_from(std::string_view text, size_t at) {
  const size_t begin = std::min(text.find_first_of("-0123456789", at), text.size());
  return {begin, std::min(text.find_first_not_of("-0123456789", begin), text.size()) - begin};
}

// A string that is a member's value.
Span string_from(std::string_view text, size_t at) {
  constexpr std::string_view kStart = R"(: ")";
  const size_t found = text.find(kStart, at);
  if (found == std::string_view::npos) return {};
  const size_t begin = found + kStart.size();
  return {begin, std::min(text.find('"', begin), text.size()) - begin};
}

// What follows a bracket or a comma, up to the next of its own level.
Span item_from(std::string_view text, size_t at) {
  const size_t begin = text.find_first_of("[(,", at) + 1;
  size_t end = begin;
  for (int depth = 0; end < text.size() && (depth > 0 || text[end] != ','); ++end) {
    if (std::string_view("[({").find(text[end]) != std::string_view::npos) ++depth;
    if (std::string_view("])}").find(text[end]) != std::string_view::npos && --depth < 0) break;
  }
  return {begin, end - begin};
}

}  // namespace

void mutate_text(std::string& text, unsigned seed) {
  constexpr std::array kNumbers = {"0",
                                   "1",
                                   "2",
                                   "3",
                                   "5",
                                   "13",
                                   "-1",
                                   "-2",
                                   "-7",
                                   "65536",
                                   "2147483648",
                                   "9223372036854775807",
                                   "-9223372036854775808"};
  std::minstd_rand random(seed);
  const auto any = [&](const auto& find) { return find(text, random() % (text.size() + 1)); };
  const auto contents = [&](Span span) { return text.substr(span.begin, span.size); };
  const auto replace = [&](Span span, const std::string& with) {
    text.replace(span.begin, span.size, with);
  };
  const Span item = any(item_from);
  switch (random() % 8) {
    case 0: return replace(any(string_from), contents(any(string_from)));
    case 1: return replace(item, contents(any(item_from)));
    case 2: return replace(item, contents(item) + "," + contents(item));
    case 3:  // With the comma after it, or else the one before.
      if (text[item.begin + item.size] == ',') return replace({item.begin, item.size + 1}, "");
      if (item.begin == 0 || text[item.begin - 1] != ',') return replace(item, "");
      return replace({item.begin - 1, item.size + 1}, "");
    default: return replace(any(number_from), kNumbers[random() % kNumbers.size()]);
  }
}

}  // namespace rushlight::fuzz
