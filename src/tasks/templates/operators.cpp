#include "tasks/templates/operators.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "tasks/templates/builtins.h"
#include "tasks/templates/printing.h"

namespace rushlight::tasks::jinja {
namespace {

using enum Value::Kind;

[[noreturn]] void overflow() { fail("integers of more than 64 bits are not supported"); }

int64_t product_of(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) overflow();
  return result;
}

int64_t on_integers(std::string_view sign, int64_t a, int64_t b) {
  int64_t result = 1;
  if (sign == "*") return product_of(a, b);
  if (sign == "+" || sign == "-") {
    if (sign == "+" ? __builtin_add_overflow(a, b, &result) : __builtin_sub_overflow(a, b, &result))
      overflow();
    return result;
  }
  if (sign == "**") {
    spend(b);
    for (int64_t i = 0; i < b; ++i) result = product_of(result, a);
    return result;
  }
  if (b == -1) return sign == "%" ? 0 : product_of(a, b);
  // Python rounds the quotient down.
  const int64_t excess = a % b != 0 && (a < 0) != (b < 0) ? 1 : 0;
  return sign == "%" ? a % b + excess * b : a / b - excess;
}

double on_reals(std::string_view sign, double a, double b) {
  if (sign == "+") return a + b;
  if (sign == "-") return a - b;
  if (sign == "*") return a * b;
  if (sign == "/") return a / b;
  if (sign == "**") return std::pow(a, b);
  double rest = std::fmod(a, b);
  if (rest != 0 && (rest < 0) != (b < 0)) rest += b;
  return sign == "%" ? std::copysign(rest, b) : std::round((a - rest) / b);
}

Value on_numbers(std::string_view sign, const Value& left, const Value& right) {
  const bool divides = sign == "/" || sign == "//" || sign == "%";
  if (!divides && sign != "+" && sign != "-" && sign != "*" && sign != "**")
    fail("the operator '{}' is not supported", sign);
  if (divides && right.real() == 0) fail("cannot divide by zero");
  const Origin origin = std::max(left.origin(), right.origin());
  if (left.is_whole() && right.is_whole() && sign != "/" && (sign != "**" || right.integer() >= 0))
    return Value::of_integer(on_integers(sign, left.integer(), right.integer()), origin);
  return Value::of_real(on_reals(sign, left.real(), right.real()), origin);
}

bool can_concatenate(const Value& value) {
  return value.is(kString) || value.is(kList) || value.is(kTuple);
}

// `times` copies of the parts, which are all of one kind.
Value concatenated(std::initializer_list<Value> parts, int64_t times = 1) {
  const bool is_safe = std::ranges::any_of(parts, &Value::is_safe);
  Text text;
  Values items;
  for (int64_t i = 0; i < times && items.size() <= kMaxItems; ++i) {
    for (const Value& part : parts) {
      if (!part.is(kString)) {
        spend();
        items.insert(items.end(), part.items().begin(), part.items().end());
      } else if (is_safe && !part.is_safe()) {
        text.append(html_escaped(part.text()));
      } else {
        text.append(part.text());
      }
    }
  }
  const Value::Kind kind = parts.begin()->kind();
  return kind == kString ? Value::of_text(std::move(text), is_safe)
                         : Value::of_items(std::move(items), kind);
}

std::optional<bool> compared(std::string_view sign, const Value& left, const Value& right) {
  if (sign == "==") return is_equal(left, right);
  if (sign == "!=") return !is_equal(left, right);
  if (sign == "in") return contains(right, left);
  if (sign == "not in") return !contains(right, left);
  if (sign == "<") return is_less(left, right);
  if (sign == ">") return is_less(right, left);
  if (sign == "<=") return is_less(left, right) || is_equal(left, right);
  if (sign == ">=") return is_less(right, left) || is_equal(left, right);
  return std::nullopt;
}

// Where the character `index` of a string starts.
size_t offset_of(const Value& string, size_t index) {
  const std::string_view text = string.view();
  if (string.length() == text.size()) return index;
  if (index == string.length()) return text.size();
  size_t at = 0;
  for (; index > 0; index -= starts_character(text[at]) ? 1 : 0) ++at;
  spend(at / 16);
  return at;
}

Value substring(const Value& string, size_t begin, size_t end) {
  return Value::of_text(string.text().part(offset_of(string, begin), offset_of(string, end)),
                        string.is_safe());
}

}  // namespace

Value operate(std::string_view sign, const Value& left, const Value& right) {
  if (const std::optional<bool> truth = compared(sign, left, right))
    return Value::of_boolean(*truth);
  if (left.is_number() && right.is_number()) return on_numbers(sign, left, right);
  if (sign == "+" && left.kind() == right.kind() && can_concatenate(left))
    return concatenated({left, right});
  if (sign == "*" && can_concatenate(left)) return concatenated({left}, right.integer());
  if (sign == "*" && can_concatenate(right)) return concatenated({right}, left.integer());
  if (sign == "%" && left.is(kString) && !left.is_safe())
    return interpolated(left.text(), right.is(kTuple) ? right.items() : std::span(&right, 1));
  fail("cannot apply '{}' to {} and {}", sign, left.description(), right.description());
}

bool contains(const Value& whole, const Value& part) {
  if (whole.is(kString)) return find_in(whole.view(), part.view()) != std::string_view::npos;
  if (whole.is(kDict)) return whole.find(part) != nullptr;
  const Value list = whole.iterated();
  return std::ranges::any_of(list.items(), [&](const Value& item) { return is_equal(item, part); });
}

Value attribute_of(const Value& value, std::string_view name) {
  if (!value.is_defined()) fail("cannot look up '{}' in an undefined value", name);
  if (value.is(kObject)) return value.object().attribute(name);
  if (const std::optional<Value> method = method_of(value, name)) return *method;
  const Value* member = value.is(kDict) ? value.find(name) : nullptr;
  return member != nullptr ? *member : Value();
}

Value item_of(const Value& value, const Value& key) {
  if (const Value* member = value.is(kDict) ? value.find(key) : nullptr) return *member;
  if (key.is(kString) && key.view().size() <= kMaxNameBytes) return attribute_of(value, key.view());
  if (!value.is_defined()) fail("cannot index an undefined value");
  if (!key.is_whole() || !(value.is(kString) || value.is_indexed())) return {};
  const auto length = static_cast<int64_t>(value.length());
  const int64_t index = key.integer() + (key.integer() < 0 ? length : 0);
  if (index < 0 || index >= length) return {};
  return value.is(kString) ? substring(value, index, index + 1) : value.items()[index];
}

Value slice_of(const Value& value, const Value& start, const Value& stop, const Value& step) {
  if (!value.is(kString) && !value.is_indexed()) value.reject("a list or a string to slice");
  const auto length = static_cast<int64_t>(value.length());
  const int64_t stride = step.is(kNone) ? 1 : std::clamp(step.integer(), -length - 1, length + 1);
  if (stride == 0) fail("a slice's step is zero");
  const int64_t least = stride > 0 ? 0 : -1;
  const auto bound = [&](const Value& given, bool is_far) {
    if (given.is(kNone)) return is_far ? least + length : least;
    return std::clamp(given.integer() + (given.integer() < 0 ? length : 0), least, least + length);
  };
  const int64_t begin = bound(start, stride < 0);
  const int64_t end = bound(stop, stride > 0);
  if (value.is(kString) && stride == 1) return substring(value, begin, std::max(begin, end));
  const Value all = value.iterated();
  Values items;
  for (int64_t i = begin; stride > 0 ? i < end : i > end; i += stride)
    items.push_back(all.items()[i]);
  return value.is(kString) ? joined(items, Text())
                           : Value::of_items(std::move(items), value.kind(), value.origin());
}

Value joined(std::span<const Value> items, const Text& separator) {
  Text text;
  for (const Value& item : items) {
    spend();
    if (&item != items.data()) text.append(separator);
    print(item, text);
  }
  return Value::of_text(std::move(text));
}

Values pairs_of(const Value& dict) {
  Values pairs;
  for (size_t i = 0; i < dict.values().size(); ++i)
    pairs.push_back(Value::of_items({dict.items()[i], dict.values()[i]}, kTuple, dict.origin()));
  return pairs;
}

}  // namespace rushlight::tasks::jinja
