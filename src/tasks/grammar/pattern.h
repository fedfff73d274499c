// A schema's `pattern` and `format`.
#pragma once

#include <optional>
#include <string_view>

#include "tasks/grammar/characters.h"

namespace rushlight::tasks {

/// Texts in which `pattern` finds a match. Where ECMA-262 and Python disagree, as on whether \d has
/// other scripts' digits, only those for which both find one.
Expr texts_matching(Grammar& grammar, std::string_view pattern, Escaping escaping);

/// A pattern whose matches are all of that format. Empty if the format demands nothing.
std::optional<std::string> pattern_of_format(std::string_view format);

}  // namespace rushlight::tasks
