// Picks the loop whose positions a kernel lays side by side in a vector.
#pragma once

#include "runtime/cpu/loop_nest.h"

namespace rushlight::cpu {

/// The innermost loop is the cheapest to copy, unless it is too short to fill the `lanes`.
inline Loop remove_lane_loop(LoopNest& nest, int64_t lanes) {
  int level = nest.depth() - 1;
  for (int outer = level - 1; outer >= 0 && nest[level].size < lanes; --outer) {
    if (nest[outer].size > nest[level].size) level = outer;
  }
  return level < 0 ? nest.remove_innermost() : nest.remove(level);
}

}  // namespace rushlight::cpu
