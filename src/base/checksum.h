#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace rushlight {

/// A fast 64-bit digest that detects accidental damage; it is no defence against forgery.
/// `.rush` files store it, so its values must never change. Pass one piece's digest as the next
/// piece's seed to cover several pieces.
uint64_t checksum(std::span<const std::byte> bytes, uint64_t seed = 0);

}  // namespace rushlight
