#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/lists.h"

namespace rushlight {

/// A value serialized as JSON. The text is always valid ASCII JSON, whatever bytes a string holds.
class Json {
 public:
  using Members = std::vector<std::pair<std::string_view, Json>>;

  Json(std::string_view string);
  Json(const std::string& string) : Json(std::string_view(string)) {}
  Json(const char* string) : Json(std::string_view(string)) {}
  /// A number that is not finite becomes null.
  Json(double number);
  Json(std::same_as<bool> auto truth) : text_(truth ? "true" : "false") {}
  template <std::signed_integral Integer>
  Json(Integer number) : text_(std::to_string(number)) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : null()) {}

  static Json null() { return verbatim("null"); }
  /// Prints a finite number with three decimals. The constructor keeps six significant digits.
  static Json fixed(double number);
  /// Prints the fewest digits that read back as the same float, or null if it is not finite.
  static Json exact(float number);
  /// `convert` is called on each item in order, and returns anything that converts to Json.
  template <class Convert = std::identity>
  static Json array(const auto& items, const Convert& convert = {}) {
    const auto text = [&](const auto& item) { return Json(convert(item)).text_; };
    return verbatim("[" + comma_list(items, text) + "]");
  }
  static Json object(const Members& members);

  const std::string& text() const { return text_; }

 private:
  Json() = default;
  static Json verbatim(std::string text);

  std::string text_;
};

}  // namespace rushlight
