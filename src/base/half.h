// The two 16-bit float formats. Narrowing rounds to nearest, ties to even.
#pragma once

#include <bit>
#include <cstdint>

namespace rushlight {

constexpr float bf16_to_float(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

constexpr uint16_t float_to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if ((bits & 0x7FFFFFFF) > 0x7F800000) return 0x7FC0;
  return static_cast<uint16_t>((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16);
}

constexpr float f16_to_float(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7FFFU;
  float value = 0;
  if (magnitude >= 0x7C00) {  // Infinity or NaN.
    value = std::bit_cast<float>(0x7F800000 | (magnitude << 13));
  } else if (magnitude >= 0x0400) {  // Normal: the exponent's bias goes from 15 to 127.
    value = std::bit_cast<float>((magnitude << 13) + (112U << 23));
  } else {
    value = static_cast<float>(magnitude) * 0x1p-24F;
  }
  return (bits & 0x8000) != 0 ? -value : value;
}

constexpr uint16_t float_to_f16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7FFFFFFF;
  uint32_t half = 0;
  if (magnitude > 0x7F800000) {
    half = 0x7E00;
  } else if (magnitude >= 0x477FF000) {  // From 65520 on, the nearest is infinity.
    half = 0x7C00;
  } else if (magnitude >= (113U << 23)) {
    half = (magnitude - (112U << 23) + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
  } else {  // Subnormal. The last bit of 0.5F is worth 2^-24, so the addition does the rounding.
    half = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000;
  }
  return static_cast<uint16_t>(half | ((bits >> 16) & 0x8000));
}

}  // namespace rushlight
