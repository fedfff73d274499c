// The filters that take one string or number.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "support/error.h"
#include "tasks/templates/builtins.h"
#include "tasks/templates/operators.h"
#include "tasks/templates/printing.h"

namespace rushlight::tasks::jinja {
namespace {

using enum Value::Kind;

template <Case kCase>
Value case_filter(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return Value::of_text(recased(printed(value).text(), kCase),
                        value.is_safe() && kCase != Case::kWords);
}

Value default_filter(const Value& value, const Arguments& arguments) {
  const auto [otherwise, is_for_false] =
      arguments.bind({{"default_value", Value::of_string("")}, {"boolean"}});
  return (is_for_false.is_true() ? value.is_true() : value.is_defined()) ? value : otherwise;
}

Value length_filter(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return Value::of_integer(static_cast<int64_t>(value.length()));
}

template <bool kEscapes>
Value safe_filter(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  const Value string = printed(value);
  return Value::of_text(
      kEscapes && !value.is_safe() ? html_escaped(string.text()) : string.text().part(0), true);
}

// The number that a value is or spells, if any.
std::optional<Value> number_in(const Value& value) {
  if (!value.is_defined()) value.reject("a number");
  if (!value.is(kString)) return value.is_number() ? std::optional(value) : std::nullopt;
  spend_on_characters(value.view().size());
  const auto [first, last] = stripped(value.view(), Sides::kBoth);
  std::string digits(value.view().substr(first, last - first));
  if (!digits.starts_with('_') && !digits.ends_with('_')) std::erase(digits, '_');
  const char* begin = digits.data() + (digits.starts_with('+') ? 1 : 0);
  const char* end = digits.data() + digits.size();
  const auto reads = [&](auto& number) {
    const auto [stop, error] = std::from_chars(begin, end, number);
    return stop == end && error == std::errc();
  };
  if (int64_t integer = 0; reads(integer)) return Value::of_integer(integer, value.origin());
  if (double real = 0; reads(real)) return Value::of_real(real, value.origin());
  return std::nullopt;
}

Value int_filter(const Value& value, const Arguments& arguments) {
  const auto [otherwise] = arguments.bind({{"default", Value::of_integer(0)}});
  const std::optional<Value> number = number_in(value);
  if (!number || std::isnan(number->real())) return otherwise;
  if (number->is_whole()) return Value::of_integer(number->integer(), number->origin());
  if (std::abs(number->real()) >= 0x1p63) fail("integers of more than 64 bits are not supported");
  return Value::of_integer(static_cast<int64_t>(number->real()), number->origin());
}

Value float_filter(const Value& value, const Arguments& arguments) {
  const auto [otherwise] = arguments.bind({{"default", Value::of_real(0)}});
  const std::optional<Value> number = number_in(value);
  return number ? Value::of_real(number->real(), number->origin()) : otherwise;
}

Value round_filter(const Value& value, const Arguments& arguments) {
  const auto [precision, method] =
      arguments.bind({{"precision", Value::of_integer(0)}, {"method", Value::of_string("common")}});
  const int64_t places = precision.integer();
  if (places < 0 || places > 15) fail("a precision of {} is not supported", places);
  if (method.view() == "common") {
    if (value.is(kInteger)) return value;
    // Printing rounds the exact value, as Python does.
    const std::string digits = fmt::format("{:.{}f}", value.real(), places);
    return float_filter(Value::of_string(digits, value.origin()), {});
  }
  if (method.view() != "ceil" && method.view() != "floor") fail("expected common, ceil or floor");
  const double scale = std::pow(10.0, static_cast<double>(places));
  const double scaled = value.real() * scale;
  const double whole = method.view() == "ceil" ? std::ceil(scaled) : std::floor(scaled);
  return Value::of_real(whole == 0 ? 0 : whole / scale, value.origin());
}

Value indent_filter(const Value& value, const Arguments& arguments) {
  const auto [width, indents_first, indents_blank] =
      arguments.bind({{"width", Value::of_integer(4)}, {"first"}, {"blank"}});
  const Value margin = width.is(kString) ? width : operate("*", Value::of_string(" "), width);
  Text text = value.text().part(0);
  text.append("\n");
  Text out;
  for (const auto [begin, end] : split_lines(text.view())) {
    if (begin > 0) out.append("\n", text.origin_at(begin - 1));
    if (begin == 0 ? indents_first.is_true() : begin < end || indents_blank.is_true())
      out.append(margin.text());
    out.append(text, begin, end);
  }
  return Value::of_text(std::move(out), value.is_safe());
}

Value replace_filter(const Value& value, const Arguments& arguments) {
  const auto [sought, replacement, most] = arguments.bind({{"old"}, {"new"}, {"count"}});
  return Value::of_text(replaced(printed(value).text(), printed(sought).view(),
                                 printed(replacement).text(),
                                 most.is_given() ? most.integer() : -1));
}

Builtin filter_named(std::string_view name) {
  static const Builtins filters = {
      {"abs",
       [](const Value& value, const Arguments& arguments) {
         arguments.expect_none();
         return operate("*", value, Value::of_integer(std::signbit(value.real()) ? -1 : 1));
       }},
      {"capitalize", case_filter<Case::kCapitalized>},
      {"count", length_filter},
      {"d", default_filter},
      {"default", default_filter},
      {"e", safe_filter<true>},
      {"escape", safe_filter<true>},
      {"float", float_filter},
      {"format",
       [](const Value& value, const Arguments& arguments) {
         if (!arguments.keywords.empty()) fail("named values are not supported");
         return operate("%", printed(value), Value::of_items(arguments.positional, kTuple));
       }},
      {"indent", indent_filter},
      {"int", int_filter},
      {"length", length_filter},
      {"lower", case_filter<Case::kLower>},
      {"replace", replace_filter},
      {"round", round_filter},
      {"safe", safe_filter<false>},
      {"string",
       [](const Value& value, const Arguments& arguments) {
         arguments.expect_none();
         return printed(value);
       }},
      {"title", case_filter<Case::kWords>},
      {"tojson", to_json},
      {"trim",
       [](const Value& value, const Arguments& arguments) {
         return attribute_of(printed(value), "strip").object().call(arguments);
       }},
      {"upper", case_filter<Case::kUpper>},
  };
  for (const Builtins* table : {&filters, &sequence_filters()}) {
    if (const auto found = table->find(name); found != table->end()) return found->second;
  }
  return nullptr;
}

}  // namespace

bool has_filter(std::string_view name) { return filter_named(name) != nullptr; }

Value apply_filter(std::string_view name, const Value& value, const Arguments& arguments) {
  const Builtin filter = filter_named(name);
  if (filter == nullptr) fail("the filter '{}' is not supported", name.substr(0, kMaxNameBytes));
  spend(2);
  return with_context(name, [&] { return filter(value, arguments); });
}

}  // namespace rushlight::tasks::jinja
