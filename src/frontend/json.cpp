#include "frontend/json.h"

#include <cmath>

#include <fmt/core.h>

#include "support/json_value.h"
#include "support/lists.h"

namespace rushlight {

Json::Json(std::string_view string) : text_(json_string(string)) {}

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

}  // namespace rushlight
