// How much a source file may ask for. Each is far above any real model, and low enough that a file
// which goes past it is refused in seconds and in under 2 GiB. docs/format.md lists them all.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rushlight {

inline constexpr size_t kMostGraphNodes = 1'000'000;
inline constexpr size_t kMostJsonValues = 16'000'000;
inline constexpr size_t kMostPickleSteps = 4'000'000;

/// Of all the compressed members of a zip archive. Weights hardly compress.
constexpr uint64_t most_inflated_bytes(uint64_t archive_bytes) {
  return (uint64_t{256} << 20) + 16 * archive_bytes;
}

}  // namespace rushlight
