// Reads the shader language's expressions, and knows what its names stand for.
#pragma once

#include <vector>

#include "compiler/backends/gpu/wgsl/operations.h"
#include "compiler/backends/gpu/wgsl/tokens.h"

namespace rushlight::gpu::wgsl {

/// A name in lower case gains an underscore, since WGSL reserves many.
std::string safe_name(std::string_view name);

struct Symbol {
  enum class Kind : uint8_t { kValue, kFunction, kType };

  std::string_view name;
  Kind kind = Kind::kValue;
  /// How to refer to it. Of a function, the type is the result's.
  Phrase phrase;
  std::vector<Element> parameters;
};

class ExpressionReader {
 public:
  explicit ExpressionReader(Tokens& tokens) : tokens_(tokens) {}

  /// In a precise one, each float operation is rounded on its own.
  Phrase read(bool is_precise = false);
  /// None if the next token is no type, and then it is not taken.
  std::optional<ValueType> read_type();
  /// Adds `[length]` to the type, if that comes next.
  ValueType read_length(ValueType type);

  /// Later ones hide earlier ones.
  std::vector<Symbol> symbols;

 private:
  const Symbol* find(std::string_view name) const;
  Phrase read_choice();
  Phrase read_binary(int min_precedence);
  Phrase read_unary();
  Phrase read_primary();
  std::vector<Phrase> read_arguments();

  Tokens& tokens_;
  bool is_precise_ = false;
};

}  // namespace rushlight::gpu::wgsl
