// Python's operations on strings, which here keep the origin of each byte.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/templates/budget.h"

namespace rushlight::tasks::jinja {

/// Where a byte or a number came from. What is computed from several takes the greatest, and so is
/// the template's only if they all are.
enum class Origin : uint8_t {
  kTemplate,
  kVariable,
  kTool,
  kRole,
  kToolCall,
  // The content of a message, by its role.
  kSystem,
  kUser,
  kAssistant,
  kToolAnswer,
  kOtherRole,
};

struct Traced {
  std::string bytes;
  std::vector<Origin> origins;  ///< For each byte.
};

/// Well-formed UTF-8, which is built within the limits.
class Text {
 public:
  Text() = default;
  explicit Text(std::string_view bytes, Origin origin = Origin::kTemplate) {
    append(bytes, origin);
  }

  std::string_view view() const { return traced_.bytes; }
  size_t size() const { return traced_.bytes.size(); }
  Origin origin_at(size_t at) const { return traced_.origins[at]; }
  Origin origin() const;

  void append(std::string_view bytes, Origin origin = Origin::kTemplate);
  /// Takes bytes [begin, end) of another text.
  void append(const Text& other, size_t begin = 0, size_t end = std::string::npos);
  Text part(size_t begin, size_t end = std::string::npos) const;

  /// The result may outlive the budget.
  Traced release() && { return std::move(traced_); }

 private:
  void make_room(size_t bytes);

  Traced traced_;
  Charge charge_;
};

/// Bytes [begin, end) of a text.
struct Range {
  size_t begin;
  size_t end;
};

enum class Sides : uint8_t { kLeft, kRight, kBoth };
/// `kTitle` is Python's, where a word starts at any letter that follows no other. `kWords` is
/// Jinja's, where it starts after a space, a hyphen or an opening bracket.
enum class Case : uint8_t { kLower, kUpper, kCapitalized, kTitle, kWords };

inline bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }
size_t count_characters(std::string_view text);
/// Calls `visit` with each character's code and place.
void for_each_character(std::string_view text, const std::function<void(char32_t, Range)>& visit);

bool is_white_space(char32_t code);
bool is_printable(char32_t code);

size_t find_in(std::string_view text, std::string_view sought, size_t from = 0);
size_t find_last_in(std::string_view text, std::string_view sought);

/// What is left without those `characters` at its sides, which by default are white space.
Range stripped(std::string_view text, Sides sides, std::optional<std::string_view> characters = {});
/// Without a `separator`, at runs of white space. A negative `most` means any number of cuts.
std::vector<Range> split(std::string_view text, std::optional<std::string_view> separator,
                         int64_t most, bool is_from_right = false);
std::vector<Range> split_lines(std::string_view text);

Text replaced(const Text& text, std::string_view sought, const Text& replacement, int64_t most);
Text recased(const Text& text, Case wanted);
Text html_escaped(const Text& text);

}  // namespace rushlight::tasks::jinja
