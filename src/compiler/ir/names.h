// How enumerations are spelled in text.
#pragma once

#include <array>
#include <string_view>

namespace rushlight {

/// In the order of Atom::Kind.
inline constexpr std::array<std::string_view, 7> kAtomNames = {"",    "floordiv", "mod", "min",
                                                               "max", "equal",    "less"};

/// In the order of Combiner.
inline constexpr std::array<std::string_view, 6> kCombinerNames = {"sum", "mean", "product",
                                                                   "max", "min",  "replace"};

}  // namespace rushlight
