#include "tasks/templates/printing.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "support/error.h"
#include "support/utf8.h"

namespace rushlight::tasks::jinja {
namespace {

using enum Value::Kind;

// `escape` gives what stands for a character, or nothing for one that stands for itself.
void print_quoted(const Text& text, std::string_view quote, const auto& escape, Text& out) {
  const Origin origin = text.origin();
  out.append(quote, origin);
  size_t done = 0;
  for_each_character(text.view(), [&](char32_t code, Range range) {
    const std::string escaped = escape(code);
    if (escaped.empty()) return;
    out.append(text, done, range.begin);
    out.append(escaped, text.origin_at(range.begin));
    done = range.end;
  });
  out.append(text, done);
  out.append(quote, origin);
}

// A backslash and one of `letters`, if the code is that one of `codes`.
std::string short_escape(char32_t code, std::u32string_view codes, std::string_view letters) {
  const size_t at = codes.find(code);
  return at == std::u32string_view::npos ? std::string() : std::string{'\\', letters[at]};
}

void print_string_repr(const Text& text, Text& out) {
  const auto has = [&](char sign) { return text.view().find(sign) != std::string_view::npos; };
  const std::string_view quote = has('\'') && !has('"') ? "\"" : "'";
  const auto escape = [&](char32_t code) {
    if (code == static_cast<char32_t>(quote[0])) return std::string{'\\', quote[0]};
    if (code == '\\' || !is_printable(code)) {
      const auto number = static_cast<uint32_t>(code);
      std::string known = short_escape(code, U"\\\n\r\t", "\\nrt");
      if (!known.empty()) return known;
      if (number < 0x100) return fmt::format("\\x{:02x}", number);
      return number < 0x10000 ? fmt::format("\\u{:04x}", number) : fmt::format("\\U{:08x}", number);
    }
    return std::string();
  };
  print_quoted(text, quote, escape, out);
}

std::string scalar_repr(const Value& value) {
  switch (value.kind()) {
    case kUndefined: return "Undefined";
    case kNone: return "None";
    case kBoolean: return value.is_true() ? "True" : "False";
    case kInteger: return std::to_string(value.integer());
    case kReal:
      if (std::isnan(value.real())) return "nan";
      return std::isinf(value.real()) ? fmt::format("{}", value.real()) : json_real(value.real());
    default:
      fail("printing {} is not supported", value.is_safe() ? "a safe string" : value.description());
  }
}

void print_repr(const Value& value, Text& out) {
  if (value.is(kString) && !value.is_safe()) return print_string_repr(value.text(), out);
  if (!value.is(kList) && !value.is(kTuple) && !value.is(kDict))
    return out.append(scalar_repr(value), value.origin());
  const std::string_view brackets = value.is(kList) ? "[]" : (value.is(kTuple) ? "()" : "{}");
  out.append(brackets.substr(0, 1), value.origin());
  for (size_t i = 0; i < value.length(); ++i) {
    if (i > 0) out.append(", ", value.origin());
    print_repr(value.items()[i], out);
    if (!value.is(kDict)) continue;
    out.append(": ", value.origin());
    print_repr(value.values()[i], out);
  }
  if (value.is(kTuple) && value.length() == 1) out.append(",", value.origin());
  out.append(brackets.substr(1), value.origin());
}

struct JsonWriter {
  static std::string scalar(const Value& value) {
    switch (value.kind()) {
      case kNone: return "null";
      case kBoolean: return value.is_true() ? "true" : "false";
      case kInteger: return std::to_string(value.integer());
      case kReal: return json_real(value.real());
      default: value.reject("a value that JSON can hold");
    }
  }

  void write_string(const Text& text) {
    const auto escape = [&](char32_t code) {
      std::string known = short_escape(code, U"\"\\\n\r\t\b\f", "\"\\nrtbf");
      if (!known.empty() || (code >= 0x20 && (code < 0x7F || !is_ascii))) return known;
      const std::string quoted = json_string(to_utf8(code));
      return quoted.substr(1, quoted.size() - 2);
    };
    print_quoted(text, "\"", escape, out);
  }

  void start_line(int level, Origin origin) {
    if (!indent.is_given()) return;
    out.append("\n", origin);
    for (int i = 0; i < level; ++i) out.append(indent.text());
  }

  void write(const Value& value, int level) {
    if (value.is(kString)) return write_string(value.text());
    const Origin origin = value.origin();
    const bool is_dict = value.is(kDict);
    if (!is_dict && !value.is(kList) && !value.is(kTuple)) return out.append(scalar(value), origin);
    const std::span<const Value> items = value.items();
    std::vector<size_t> order(items.size());
    std::iota(order.begin(), order.end(), 0);
    if (is_dict && sorts_keys) order = sorted_order(items);
    out.append(is_dict ? "{" : "[", origin);
    for (const size_t i : order) {
      if (i != order[0]) out.append(comma.view(), std::max(origin, comma.origin()));
      start_line(level + 1, origin);
      if (is_dict) write_key(items[i], origin);
      write(is_dict ? value.values()[i] : items[i], level + 1);
    }
    if (!order.empty()) start_line(level, origin);
    out.append(is_dict ? "}" : "]", origin);
  }

  void write_key(const Value& key, Origin origin) {
    write(key.is(kString) ? key : Value::of_string(scalar(key), key.origin()), 0);
    out.append(colon.view(), std::max(origin, colon.origin()));
  }

  bool is_ascii;
  bool sorts_keys;
  Value indent;
  Value comma;
  Value colon;
  Text out = {};
};

const Value& field_named(std::string_view name, const Arguments& arguments, size_t& next) {
  size_t index = name.empty() ? next++ : SIZE_MAX;
  const char* end = std::from_chars(name.data(), name.data() + name.size(), index).ptr;
  if (end == name.data() + name.size() && index < arguments.positional.size())
    return arguments.positional[index];
  for (const auto& [keyword, value] : arguments.keywords) {
    spend();
    if (keyword == name) return value;
  }
  fail("the field {} has no argument, or is not supported", json_string(name.substr(0, 40)));
}

}  // namespace

void print(const Value& value, Text& out) {
  if (value.is(kString)) {
    out.append(value.text());
  } else if (value.is_defined()) {
    print_repr(value, out);
  }
}

Value printed(const Value& value) {
  if (value.is(kString)) return value;
  Text text;
  print(value, text);
  return Value::of_text(std::move(text));
}

Value to_json(const Value& value, const Arguments& arguments) {
  const auto [is_ascii, indent, separators, sorts_keys] =
      arguments.bind({{"ensure_ascii"}, {"indent"}, {"separators"}, {"sort_keys"}});
  JsonWriter writer = {is_ascii.is_true(), sorts_keys.is_true(), indent,
                       Value::of_string(indent.is_given() ? "," : ", "), Value::of_string(": ")};
  if (indent.is_whole()) {
    const auto width = std::clamp<int64_t>(indent.integer(), 0, kMaxTextBytes + 1);
    writer.indent = Value::of_string(std::string(width, ' '), indent.origin());
  }
  if (separators.is_given()) {
    if (separators.items().size() != 2) fail("expected two separators");
    writer.comma = separators.items()[0];
    writer.colon = separators.items()[1];
  }
  writer.write(value, 0);
  return Value::of_text(std::move(writer.out));
}

Value formatted(const Text& format, const Arguments& arguments) {
  const std::string_view text = format.view();
  spend_on_characters(text.size());
  Text out;
  size_t done = 0;
  size_t next = 0;
  for (size_t at = 0; (at = text.find_first_of("{}", done)) != std::string_view::npos;) {
    const bool is_doubled = at + 1 < text.size() && text[at + 1] == text[at];
    out.append(format, done, is_doubled ? at + 1 : at);
    const size_t close = is_doubled ? at + 1 : text.find('}', at);
    if (close == at || close == std::string_view::npos) fail("a brace has no partner");
    if (!is_doubled) print(field_named(text.substr(at + 1, close - at - 1), arguments, next), out);
    done = close + 1;
  }
  out.append(format, done);
  return Value::of_text(std::move(out));
}

Value interpolated(const Text& format, std::span<const Value> values) {
  Text out;
  size_t done = 0;
  for (size_t at = 0; (at = find_in(format.view(), "%", done)) != std::string_view::npos;) {
    const std::string_view field = format.view().substr(at, 2);
    if (field != "%%" && field != "%s" && field != "%d")
      fail("the format {} is not supported", json_string(field));
    out.append(format, done, field == "%%" ? at + 1 : at);
    done = at + 2;
    if (field == "%%") continue;
    if (values.empty()) fail("a format has too few values");
    print(field == "%s" ? values[0] : Value::of_integer(values[0].integer(), values[0].origin()),
          out);
    values = values.subspan(1);
  }
  if (!values.empty()) fail("a format has too many values");
  out.append(format, done);
  return Value::of_text(std::move(out));
}

}  // namespace rushlight::tasks::jinja
