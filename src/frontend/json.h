#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rushlight {

/// A value, held as its JSON text. The text is valid, and ASCII, whatever bytes a string holds.
class Json {
 public:
  using Members = std::vector<std::pair<std::string_view, Json>>;

  Json(std::string_view string);
  Json(const std::string& string) : Json(std::string_view(string)) {}
  /// A number that is not finite becomes null.
  Json(double number);
  Json(std::same_as<bool> auto truth) : text_(truth ? "true" : "false") {}
  template <std::signed_integral Integer>
  Json(Integer number) : text_(std::to_string(number)) {}

  static Json null();
  /// A finite number with three decimals, however large. Others keep six digits.
  static Json fixed(double number);
  static Json array(const std::vector<Json>& items);
  static Json object(const Members& members);

  const std::string& text() const { return text_; }

 private:
  Json() = default;

  std::string text_;
};

}  // namespace rushlight
