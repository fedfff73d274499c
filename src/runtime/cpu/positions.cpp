#include "runtime/cpu/positions.h"

#include <cstring>

#include "runtime/cpu/loop_nest.h"

namespace rushlight::cpu {
namespace {

// How many leading positions are sure to be from `least` to `most`. One that is not makes a
// difference negative.
int64_t count_in_range(const int64_t* positions, int64_t length, int64_t least, int64_t most) {
  using Pair [[gnu::vector_size(16)]] = uint64_t;
  constexpr int64_t kRun = 16;
  int64_t done = 0;
  for (; done + kRun <= length; done += kRun) {
    Pair signs = {};
#pragma GCC unroll 8
    for (int64_t i = 0; i < kRun; i += 2) {
      Pair pair;
      std::memcpy(&pair, positions + done + i, sizeof pair);
      signs |= (pair - static_cast<uint64_t>(least)) | (static_cast<uint64_t>(most) - pair);
    }
    if ((signs[0] | signs[1]) >> 63 != 0) break;
  }
  return done;
}

}  // namespace

Status check_positions(const TensorView& positions, const TensorView& tensor, int64_t dim,
                       bool wraps) {
  const int64_t size = tensor.sizes[dim];
  const int64_t least = wraps ? -size : 0;
  TensorView distinct = positions;  // Along a broadcast dimension, one look is enough.
  for (int i = 0; i < distinct.rank; ++i) {
    if (distinct.strides[i] == 0) distinct.sizes[i] = std::min<int64_t>(distinct.sizes[i], 1);
  }
  LoopNest nest({&distinct});
  nest.add_leading(distinct.rank);
  const Loop line = nest.remove_innermost();
  for (int64_t outer = 0, count = nest.count(); outer < count; ++outer) {
    const int64_t* start = positions.as<int64_t>() + nest.offsets(outer)[0];
    int64_t i = line.strides[0] == 1 ? count_in_range(start, line.size, least, size - 1) : 0;
    for (; i < line.size; ++i) {
      const int64_t position = start[i * line.strides[0]];
      if (position >= size || position < least) return index_error(position, dim, size);
    }
  }
  return {};
}

}  // namespace rushlight::cpu
