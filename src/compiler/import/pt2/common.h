// Small helpers that the parts of the reader share.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "support/error.h"

namespace rushlight::pt2 {

inline std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace rushlight::pt2
