// Small helpers that the parts of the reader share.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "compiler/error.h"

namespace rushlight::pt2 {

inline std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Calls `read`, and puts `place` before the message of any CompileError.
template <class Read>
auto within(std::string_view place, const Read& read) -> decltype(read()) {
  try {
    return read();
  } catch (const CompileError& error) {
    fail("{}: {}", place, error.what());
  }
}

}  // namespace rushlight::pt2
