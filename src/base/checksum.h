#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "rushlight/platform.h"

namespace rushlight {

/// A fast 64-bit digest that detects accidental damage; it is no defence against forgery.
/// `.rush` files store it, so its values must never change. Pass one piece's digest as the next
/// piece's seed to cover several pieces.
uint64_t checksum(std::span<const std::byte> bytes, uint64_t seed = 0);

inline constexpr size_t kChecksumChunk = size_t{256} << 10;

/// The digest of a file's segment: `checksum` of each kChecksumChunk bytes in turn, seeded with the
/// digest so far. The executor's threads share the work.
uint64_t chunked_checksum(std::span<const std::byte> bytes, Executor& executor);

}  // namespace rushlight
