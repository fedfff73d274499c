#include "compiler/backends/gpu/wgsl/tokens.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "compiler/backends/gpu/definitions.h"

namespace rushlight::gpu::wgsl {
namespace {

size_t token_length(std::string_view text) {
  if (text.empty()) return 0;
  if (!is_in_word(text[0])) {
    for (const std::string_view sign : {"<<=", ">>=", "<<", ">>", "&&", "||", "++", "--"}) {
      if (text.starts_with(sign)) return sign.size();
    }
    const bool takes_equals = std::string_view("=!<>+-*/%&|^").find(text[0]) != std::string::npos;
    return takes_equals && text.substr(1).starts_with('=') ? 2 : 1;
  }
  const bool is_decimal = !is_letter(text[0]) && !text.starts_with("0x");
  const auto continues = [&](size_t at) {
    return is_in_word(text[at]) ||
           (is_decimal && (text[at] == '.' || (text[at] == '-' && text[at - 1] == 'e')));
  };
  size_t length = 1;
  while (length < text.size() && continues(length)) ++length;
  return length;
}

}  // namespace

std::string_view Tokens::take() {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(" \n"), rest_.size()));
  const std::string_view token = rest_.substr(0, token_length(rest_));
  rest_.remove_prefix(token.size());
  return std::exchange(next_, token);
}

bool Tokens::accept(std::string_view token) {
  if (next_ != token) return false;
  take();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!accept(token)) reject(fmt::format("expected '{}'", token));
}

void Tokens::reject(std::string_view problem) const {
  constexpr size_t kShown = 60;
  throw std::logic_error(fmt::format("a shader does not translate to WGSL: {} at '{}{}'", problem,
                                     next_, rest_.substr(0, kShown)));
}

}  // namespace rushlight::gpu::wgsl
