// The int64 positions that `take`, `gather`, `scatter` and `bag` are given.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/cpu/step.h"

namespace rushlight::cpu {

/// Reports the first position, in row-major order, that lies outside `dim` of `tensor`.
Status check_positions(const TensorView& positions, const TensorView& tensor, int64_t dim,
                       bool wraps);

/// The `begin` of a step that uses these positions.
inline auto checking(const TensorView& positions, const TensorView& tensor, int64_t dim,
                     bool wraps) {
  return [&, dim, wraps](Scratch&) { return check_positions(positions, tensor, dim, wraps); };
}

/// Wraps a checked position, and bounds it again, since a forged file's output may overwrite it.
inline int64_t place_of(int64_t position, int64_t size) {
  // A branch keeps this out of the chain that leads to an address.
  if (static_cast<uint64_t>(position) < static_cast<uint64_t>(size)) [[likely]] {
    return position;
  }
  return static_cast<int64_t>(std::min<uint64_t>(static_cast<uint64_t>(position) + size, size - 1));
}

}  // namespace rushlight::cpu
