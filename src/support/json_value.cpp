#include "support/json_value.h"

#include <array>
#include <cmath>
#include <limits>

#include "support/error.h"
#include "support/utf8.h"

namespace rushlight {
namespace {

std::string_view describe(JsonValue::Kind kind) {
  constexpr std::array<std::string_view, 7> kNames = {
      "null", "a boolean", "an integer", "a real number", "a string", "an array", "an object"};
  return kNames[static_cast<size_t>(kind)];
}

std::string escaped(uint32_t code) {
  if (code < 0x10000) return fmt::format("\\u{:04x}", code);
  code -= 0x10000;
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + (code >> 10), 0xDC00 + (code & 0x3FF));
}

}  // namespace

void JsonValue::expect(Kind kind) const {
  if (entry_->kind != kind) {
    reject(fmt::format("expected {}, found {}", describe(kind), describe(entry_->kind)));
  }
}

bool JsonValue::boolean() const {
  expect(Kind::kBoolean);
  return entry_->integer != 0;
}

int64_t JsonValue::integer() const {
  expect(Kind::kInteger);
  return entry_->integer;
}

double JsonValue::real() const {
  if (kind() == Kind::kInteger) return static_cast<double>(entry_->integer);
  if (kind() == Kind::kString) {
    if (const std::optional<double> value = non_finite_named(string())) return *value;
  }
  expect(Kind::kReal);
  return entry_->real;
}

std::string_view JsonValue::string() const {
  expect(Kind::kString);
  return {entry_->text, entry_->size};
}

size_t JsonValue::size() const {
  if (kind() != Kind::kObject) expect(Kind::kArray);
  return entry_->size;
}

JsonValue::Iterator JsonValue::begin() const {
  return size() == 0 ? end() : Iterator{root_, entry_ + 1};
}

JsonValue JsonValue::at(size_t index) const {
  if (index >= size()) reject(fmt::format("expected {} items, found {}", index + 1, size()));
  Iterator child = begin();
  for (size_t i = 0; i < index; ++i) ++child;
  return *child;
}

JsonValue JsonValue::operator[](std::string_view name) const {
  const std::optional<JsonValue> member = find(name);
  if (!member) reject(fmt::format("expected a member \"{}\"", name));
  return *member;
}

std::optional<JsonValue> JsonValue::find(std::string_view name) const {
  expect(Kind::kObject);
  for (const JsonValue member : *this) {
    if (member.key() == name && member.kind() != Kind::kNull) return member;
  }
  return std::nullopt;
}

JsonValue JsonValue::alternative() const {
  expect(Kind::kObject);
  if (size() != 1) reject(fmt::format("expected one member, found {}", size()));
  return *begin();
}

std::string JsonValue::dump() const {
  switch (kind()) {
    case Kind::kNull: return "null";
    case Kind::kBoolean: return boolean() ? "true" : "false";
    case Kind::kInteger: return std::to_string(integer());
    case Kind::kReal: return json_real(real());
    case Kind::kString: return json_string(string());
    case Kind::kArray:
    case Kind::kObject: break;
  }
  const bool is_object = kind() == Kind::kObject;
  std::string children;
  for (const JsonValue child : *this) {
    if (!children.empty()) children += ", ";
    if (is_object) children += json_string(child.key()) + ": ";
    children += child.dump();
  }
  return is_object ? fmt::format("{{{}}}", children) : fmt::format("[{}]", children);
}

void JsonValue::reject(std::string_view problem) const {
  std::string path = "$";
  for (const Entry* parent = root_; parent != entry_;) {
    const Entry* child = parent + 1;
    size_t index = 0;
    for (; child + child->extent <= entry_; child += child->extent) ++index;
    path += parent->kind == Kind::kObject ? fmt::format(".{}", JsonValue(root_, child).key())
                                          : fmt::format("[{}]", index);
    parent = child;
  }
  fail("at {}: {}", path, problem);
}

std::optional<double> non_finite_named(std::string_view name) {
  if (name == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (name == "Infinity") return std::numeric_limits<double>::infinity();
  if (name == "-Infinity") return -std::numeric_limits<double>::infinity();
  return std::nullopt;
}

std::string json_string(std::string_view text) {
  std::string result = "\"";
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    if (code < 0x20 || code >= 0x7F) {
      result += escaped(code);
    } else {
      if (code == '"' || code == '\\') result += '\\';
      result += text[0];
    }
    text.remove_prefix(length);
  }
  return result + '"';
}

std::string json_real(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

}  // namespace rushlight
