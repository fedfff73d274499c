// Shader source is a set of named definitions, in a small C-like language that docs/gpu.md
// describes. A shader is its `run` function and what that needs.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace rushlight::gpu {

struct ShaderFile {
  std::string_view name;  ///< Such as "library/arithmetic.shader".
  std::string_view text;
};

/// All that is under shaders/. The build makes this table.
std::span<const ShaderFile> shader_files();

constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_in_word(char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_'; }

/// The text of each, by name. They are views of the source.
using Definitions = std::unordered_map<std::string_view, std::string_view>;

/// A definition starts at each line that starts with a letter. Its name is the word before its
/// first `(`, `[`, `=` or `;`.
Definitions split_definitions(std::string_view source);

struct Linked {
  /// Each definition comes after those that it uses, and has no comments.
  std::string text;
  /// Every word in it, which shows what it needs from the printer.
  std::unordered_set<std::string_view> words;
};

/// Names are looked for in `generated`, then in the file of `kernel`, then in the library.
Linked link(const Definitions& generated, std::string_view kernel);

}  // namespace rushlight::gpu
