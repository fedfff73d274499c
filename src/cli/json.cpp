#include "cli/json.h"

#include <cmath>
#include <cstdint>

#include <fmt/core.h>

#include "cli/text.h"
#include "support/lists.h"
#include "support/utf8.h"

namespace rushlight::cli {
namespace {

std::string escaped(uint32_t code) {
  if (code < 0x10000) return fmt::format("\\u{:04x}", code);
  code -= 0x10000;
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + (code >> 10), 0xDC00 + (code & 0x3FF));
}

}  // namespace

Json::Json(std::string_view string) : text_(1, '"') {
  while (!string.empty()) {
    const auto [code, length] = first_character(string);
    if (code < 0x20 || code >= 0x7F) {
      text_ += escaped(code);
    } else {
      if (code == '"' || code == '\\') text_ += '\\';
      text_ += string[0];
    }
    string.remove_prefix(length);
  }
  text_ += '"';
}

Json::Json(double number) : text_(std::isfinite(number) ? fmt::format("{:.6g}", number) : "null") {}

Json Json::null() {
  Json json;
  json.text_ += "null";
  return json;
}

Json Json::fixed(double number) {
  Json json;
  json.text_ = fmt::format("{:.3f}", number);
  return json;
}

Json Json::array(const std::vector<Json>& items) {
  std::vector<std::string> parts;
  parts.reserve(items.size());
  for (const Json& item : items) parts.push_back(item.text_);
  Json json;
  json.text_ = fmt::format("[{}]", comma_list(parts));
  return json;
}

Json Json::object(const Members& members) {
  std::vector<std::string> parts;
  parts.reserve(members.size());
  for (const auto& [key, value] : members) parts.push_back(Json(key).text_ + ": " + value.text_);
  Json json;
  json.text_ = fmt::format("{{{}}}", comma_list(parts));
  return json;
}

}  // namespace rushlight::cli
