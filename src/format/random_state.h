// How a program's random operators are seeded.
#pragma once

#include "format/schema.h"

namespace rushlight {

/// The name of the int64 state that counts the draws, each of which is a hash of the count. The
/// file stores 0, and a session starts it at a value that depends on its seed.
inline constexpr std::string_view kRandomCounter = "<random seed>";

inline bool is_random_counter(const schema::State* state) {
  return text_of(state->name()) == kRandomCounter && state->size() == sizeof(uint64_t);
}

}  // namespace rushlight
