#pragma once

#include <span>
#include <string>

#include "tasks/grammar/schema.h"

namespace rushlight::tasks {

/// The shortest text without an exponent that reads back as `value`.
std::string decimal_text(double value);

/// JSON numbers that are within the bounds once they are read as 64-bit integers or doubles, and
/// that are multiples of the `factors`.
Expr numbers_within(Grammar& grammar, bool has_fractions, std::span<const NumberBound> bounds,
                    std::span<const uint32_t> factors);

}  // namespace rushlight::tasks
