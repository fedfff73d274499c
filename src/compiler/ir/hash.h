#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/checksum.h"

namespace rushlight {

/// Hashes decide canonical orders, and so the bytes of a file. Unlike std::hash, these are the same
/// on every platform.
constexpr uint64_t mix(uint64_t hash, uint64_t next) {
  return std::rotl((hash ^ next) * 0x9E3779B97F4A7C15, 27) + 1;
}

inline uint64_t hash_of(std::string_view text) { return checksum(std::as_bytes(std::span(text))); }

}  // namespace rushlight
