// Gives meaning to the expressions in an archive, whether sympy or Python printed them.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "compiler/import/aten/program.h"
#include "compiler/import/pt2/python_syntax.h"

namespace rushlight::pt2 {

/// The formula that a name, attribute or subscript stands for, if it stands for any.
using VariableResolver = std::function<std::optional<aten::Formula>(const Syntax&)>;

/// Parts that have no exact integer form become kOther, with their Python text.
aten::Formula to_formula(const Syntax& syntax, const VariableResolver& resolve);

/// Parses sympy's `srepr` or `str` of an expression over symbols. Throws Error.
aten::Formula parse_sympy(std::string_view text);

/// Counts the terms of all the formulas that a reader keeps, to bound its memory.
class TermCount {
 public:
  /// Throws Error once there are too many.
  void add(const aten::Formula& formula);

 private:
  size_t count_ = 0;
};

}  // namespace rushlight::pt2
