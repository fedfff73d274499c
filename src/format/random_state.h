// How a program's random operators are seeded.
#pragma once

#include <string_view>

namespace rushlight {

/// The name of the int64 state that counts the draws, each of which is a hash of the count. The
/// file stores 0, and a session starts it at a value that depends on its seed.
inline constexpr std::string_view kRandomCounter = "<random seed>";

}  // namespace rushlight
