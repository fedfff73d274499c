// The shader language's operators and built-in functions, in WGSL. That converts nothing by itself,
// so each piece of text comes with its type.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace rushlight::gpu::wgsl {

/// In the order in which the shader language promotes them.
enum class Element : uint8_t { kNone, kBool, kInt, kUint, kFloat };

struct ValueType {
  Element element = Element::kNone;
  int width = 1;
  bool is_matrix = false;
  /// Empty unless it is an array.
  std::string length;

  bool operator==(const ValueType&) const = default;
};

/// Such as `uvec4`. None if that is no type of the language itself.
std::optional<ValueType> builtin_type(std::string_view name);
std::string spelled(const ValueType& type);

struct Phrase {
  std::string text;
  ValueType type;
  /// A float that a driver cannot fuse with what made it: a constant, or one behind a fence.
  bool is_settled = false;
  bool is_constant = false;
  std::optional<int64_t> integer;
};

Phrase number(std::string_view token);
Phrase converted(const Phrase& value, Element element);
Phrase constructed(const ValueType& type, std::span<const Phrase> parts);
/// WGSL has no `precise`, and lets a driver fuse and reorder. So a float is passed through an
/// integer operation that changes nothing, with an operand that the driver cannot know.
Phrase fenced(const Phrase& value);

Phrase unary(std::string_view sign, const Phrase& value);
Phrase binary(std::string_view sign, Phrase left, Phrase right, bool is_precise);
/// Both arms are evaluated.
Phrase chosen(const Phrase& condition, const Phrase& yes, const Phrase& no);
Phrase indexed(const Phrase& whole, const Phrase& index);
Phrase swizzled(const Phrase& vector, std::string_view letters);
Phrase called(std::string_view function, std::span<const Phrase> arguments, const ValueType& type);
/// None if the language has no function of that name.
std::optional<Phrase> builtin_call(std::string_view name, std::span<const Phrase> arguments);

}  // namespace rushlight::gpu::wgsl
