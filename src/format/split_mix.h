// SplitMix64 (Steele, Lea and Flood, 2014), whose outputs can be computed in any order.
#pragma once

#include <cstdint>

namespace rushlight::split_mix {

inline constexpr uint64_t kIncrement = 0x9E3779B97F4A7C15;
inline constexpr uint64_t kFirstFactor = 0xBF58476D1CE4E5B9;
inline constexpr uint64_t kSecondFactor = 0x94D049BB133111EB;

constexpr uint64_t finalized(uint64_t state) {
  state = (state ^ (state >> 30)) * kFirstFactor;
  state = (state ^ (state >> 27)) * kSecondFactor;
  return state ^ (state >> 31);
}

constexpr uint64_t output(uint64_t seed, uint64_t position) {
  return finalized(seed + (position + 1) * kIncrement);
}

}  // namespace rushlight::split_mix
