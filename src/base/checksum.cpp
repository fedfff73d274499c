#include "base/checksum.h"

#include <array>
#include <bit>
#include <cstring>

namespace rushlight {
namespace {

// 2^64 over the golden ratio. It is odd, so each step is a bijection of both its arguments, and a
// change within one word always changes the digest.
constexpr uint64_t kMultiplier = 0x9E3779B97F4A7C15;

uint64_t absorb(uint64_t state, uint64_t word) {
  return std::rotl((state ^ word) * kMultiplier, 29);
}

}  // namespace

uint64_t checksum(std::span<const std::byte> bytes, uint64_t seed) {
  // Independent lanes keep the multiplier busy.
  std::array<uint64_t, 4> lanes = {1, 2, 3, 4};
  uint64_t digest = absorb(seed, bytes.size());
  for (; bytes.size() >= sizeof(lanes); bytes = bytes.subspan(sizeof(lanes))) {
    for (size_t lane = 0; lane < lanes.size(); ++lane) {
      uint64_t word = 0;
      std::memcpy(&word, bytes.data() + lane * sizeof(word), sizeof(word));
      lanes[lane] = absorb(lanes[lane], word);
    }
  }
  for (const uint64_t lane : lanes) digest = absorb(digest, lane);
  for (const std::byte byte : bytes) digest = absorb(digest, static_cast<uint64_t>(byte));
  return digest;
}

}  // namespace rushlight
