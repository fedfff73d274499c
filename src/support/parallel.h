#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <future>
#include <vector>

#include "rushlight/host.h"

namespace rushlight {

/// Calls `work(i)` for each i below `count`, on all cores. If a call throws, so does this.
inline void parallel_for(int64_t count, const auto& work) {
  static const int64_t cores = default_thread_count();
  std::atomic<int64_t> next = 0;
  const auto take_turns = [&] {
    for (int64_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::future<void>> helpers;
  while (std::ssize(helpers) + 1 < std::min(count, cores))
    helpers.push_back(std::async(std::launch::async, take_turns));
  take_turns();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace rushlight
