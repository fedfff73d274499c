#include "frontend/json.h"

#include <cmath>

#include <fmt/core.h>

#include "support/json_value.h"

namespace rushlight {

Json::Json(std::string_view string) : text_(json_string(string)) {}

Json::Json(double number) : text_(std::isfinite(number) ? fmt::format("{:.6g}", number) : "null") {}

Json Json::verbatim(std::string text) {
  Json json;
  json.text_ = std::move(text);
  return json;
}

Json Json::fixed(double number) { return verbatim(fmt::format("{:.3f}", number)); }

Json Json::exact(float number) {
  return std::isfinite(number) ? verbatim(fmt::format("{}", number)) : null();
}

Json Json::object(const Members& members) {
  const auto text = [](const auto& pair) {
    return json_string(pair.first) + ": " + pair.second.text_;
  };
  return verbatim(fmt::format("{{{}}}", comma_list(members, text)));
}

}  // namespace rushlight
