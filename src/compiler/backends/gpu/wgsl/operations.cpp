#include "compiler/backends/gpu/wgsl/operations.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "support/lists.h"

namespace rushlight::gpu::wgsl {
namespace {

using enum Element;

struct ElementNames {
  std::string_view scalar;
  std::string_view vector;
  std::string_view wgsl;
};
constexpr std::array<ElementNames, 5> kElements = {{{"void", "void", ""},
                                                    {"bool", "bvec", "bool"},
                                                    {"int", "ivec", "i32"},
                                                    {"uint", "uvec", "u32"},
                                                    {"float", "vec", "f32"}}};

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

Phrase widened(const Phrase& value, int width) {
  return value.type.width == width ? value : constructed({value.type.element, width}, {&value, 1});
}

Phrase infix(std::string_view sign, const Phrase& left, const Phrase& right, ValueType type) {
  const bool is_constant = left.is_constant && right.is_constant;
  return {fmt::format("({} {} {})", left.text, sign, right.text), std::move(type), is_constant,
          is_constant};
}

Phrase compared(std::string_view sign, const Phrase& left, const Phrase& right) {
  // WGSL's own is false for a NaN on some devices.
  if (sign == "!=") return unary("!", compared("==", left, right));
  const Phrase each = infix(sign, left, right, {kBool});
  return left.type.width == 1 ? each : called("all", {&each, 1}, {kBool});
}

std::optional<int64_t> folded(std::string_view sign, const Phrase& left, const Phrase& right) {
  if (!left.integer || !right.integer || !is_among(sign, {"+", "-", "*"})) return std::nullopt;
  const int64_t a = *left.integer;
  const int64_t b = *right.integer;
  const int64_t result = sign == "+" ? a + b : sign == "-" ? a - b : a * b;
  return std::in_range<int32_t>(result) ? std::optional(result) : std::nullopt;
}

Phrase reinterpreted(const Phrase& value, Element element) {
  const ValueType type = {element, value.type.width};
  // A constant expression may not be infinite or a NaN, and a call is never one.
  if (type == ValueType{kFloat})
    return called("float_from_bits", std::array{converted(value, kUint)}, type);
  return called(fmt::format("bitcast<{}>", spelled(type)), {&value, 1}, type);
}

}  // namespace

std::optional<ValueType> builtin_type(std::string_view name) {
  if (name == "mat4") return ValueType{kFloat, 4, true};
  for (size_t i = 0; i < kElements.size() && !name.empty(); ++i) {
    const auto element = static_cast<Element>(i);
    if (name == kElements[i].scalar) return ValueType{element};
    if (name.substr(0, name.size() - 1) == kElements[i].vector && name.back() >= '2' &&
        name.back() <= '4') {
      return ValueType{element, name.back() - '0'};
    }
  }
  return std::nullopt;
}

std::string spelled(const ValueType& type) {
  std::string text(kElements[static_cast<size_t>(type.element)].wgsl);
  if (type.is_matrix) {
    text = "mat4x4<f32>";
  } else if (type.width > 1) {
    text = fmt::format("vec{}<{}>", type.width, text);
  }
  return type.length.empty() ? text : fmt::format("array<{}, {}>", text, type.length);
}

Phrase number(std::string_view token) {
  const std::string text(token);
  if (token.ends_with('u')) return {text, {kUint}, true, true};
  if (token.find('.') != std::string_view::npos) return {text + "f", {kFloat}, true, true};
  return {text + "i", {kInt}, true, true, std::stoll(text, nullptr, 0)};
}

Phrase called(std::string_view function, std::span<const Phrase> arguments, const ValueType& type) {
  return {fmt::format("{}({})", function, comma_list(arguments, &Phrase::text)), type};
}

Phrase converted(const Phrase& value, Element element) {
  if (value.type.element == element) return value;
  const ValueType type = {element, value.type.width};
  return called(spelled(type), {&value, 1}, type);
}

Phrase constructed(const ValueType& type, std::span<const Phrase> parts) {
  std::vector<Phrase> alike;
  for (const Phrase& part : parts) alike.push_back(converted(part, type.element));
  if (alike.size() == 1 && alike[0].type == type) return alike[0];
  return called(spelled(type), alike, type);
}

Phrase fenced(const Phrase& value) {
  if (value.is_settled || value.type.element != kFloat) return value;
  Phrase result = called(fmt::format("fence{}", value.type.width), {&value, 1}, value.type);
  result.is_settled = true;
  return result;
}

Phrase unary(std::string_view sign, const Phrase& value) {
  Phrase result = value;
  result.text = fmt::format("({}{})", sign, value.text);
  result.integer = sign == "-" && value.integer ? std::optional(-*value.integer) : std::nullopt;
  return result;
}

Phrase binary(std::string_view sign, Phrase left, Phrase right, bool is_precise) {
  const int width = std::max(left.type.width, right.type.width);
  if (sign == "<<" || sign == ">>")
    return infix(sign, left, widened(converted(right, kUint), width), left.type);
  const Element element = std::max(left.type.element, right.type.element);
  left = converted(left, element);
  right = converted(right, element);
  if (is_among(sign, {"==", "!=", "<", "<=", ">", ">="})) return compared(sign, left, right);
  if (is_among(sign, {"&", "|", "^", "&&", "||"}))
    return infix(sign, widened(left, width), widened(right, width), {element, width});

  Phrase result = is_precise ? fenced(infix(sign, fenced(left), fenced(right), {element, width}))
                             : infix(sign, left, right, {element, width});
  result.integer = folded(sign, left, right);
  return result;
}

Phrase chosen(const Phrase& condition, const Phrase& yes, const Phrase& no) {
  const Element element = std::max(yes.type.element, no.type.element);
  return called("select", std::array{converted(no, element), converted(yes, element), condition},
                {element, yes.type.width});
}

Phrase indexed(const Phrase& whole, const Phrase& index) {
  ValueType type = whole.type;
  if (!type.length.empty()) {
    type.length.clear();
  } else if (!std::exchange(type.is_matrix, false)) {
    type.width = 1;
  }
  return {fmt::format("{}[{}]", whole.text, index.text), type};
}

Phrase swizzled(const Phrase& vector, std::string_view letters) {
  return {fmt::format("{}.{}", vector.text, letters),
          {vector.type.element, static_cast<int>(letters.size())},
          vector.is_settled,
          vector.is_constant};
}

std::optional<Phrase> builtin_call(std::string_view name, std::span<const Phrase> arguments) {
  if (name == "barrier") return called("workgroupBarrier", {}, {});
  if (arguments.empty()) return std::nullopt;
  const Phrase& first = arguments[0];
  if (is_among(name, {"abs", "ceil", "clamp", "floor", "max", "min", "sqrt", "transpose", "trunc"}))
    return called(name, arguments, first.type);
  if (name == "roundEven") return called("round", arguments, first.type);
  if (name == "inversesqrt") return called("inverseSqrt", arguments, first.type);
  if (name == "dot") return called(name, arguments, {kFloat});
  if (name == "findMSB") return converted(called("firstLeadingBit", arguments, first.type), kInt);
  if (name == "floatBitsToInt") return reinterpreted(first, kInt);
  if (name == "floatBitsToUint") return reinterpreted(first, kUint);
  if (name == "intBitsToFloat" || name == "uintBitsToFloat") return reinterpreted(first, kFloat);
  if (name == "lessThan") return infix("<", first, arguments[1], {kBool, first.type.width});
  if (name == "mix" && arguments[2].type.element == kBool)
    return chosen(arguments[2], arguments[1], first);
  if (name != "bitfieldExtract") return std::nullopt;
  return called("extractBits",
                std::array{first, converted(arguments[1], kUint), converted(arguments[2], kUint)},
                first.type);
}

}  // namespace rushlight::gpu::wgsl
