// The fixed start of a .rush file. The FlatBuffer follows it, and then the weight segments.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "rushlight/platform.h"

namespace rushlight {

static_assert(std::endian::native == std::endian::little, ".rush files are little-endian");

/// The line ending reveals a file that was transferred as text.
inline constexpr std::array<char, 8> kMagic = {'\x89', 'R', 'U', 'S', 'H', '\r', '\n', '\0'};
inline constexpr uint32_t kFormatVersion = 1;

struct FileHeader {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kFormatVersion;
  uint32_t program_size = 0;
  uint64_t program_checksum = 0;
  uint64_t file_size = 0;
  std::array<uint64_t, 4> reserved{};
};
static_assert(sizeof(FileHeader) == kAlignment);

}  // namespace rushlight
