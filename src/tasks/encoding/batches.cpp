#include "tasks/encoding/batches.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace rushlight::tasks {

std::vector<std::vector<size_t>> plan_batches(std::span<const int64_t> lengths,
                                              const BatchLimits& limits) {
  std::vector<size_t> order(lengths.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t text) { return std::pair(lengths[text], text); });

  // The best plan for the shortest texts, by their count: its cost, and the size of its last batch.
  struct Plan {
    int64_t cost = 0;
    int64_t rows = 0;
  };
  std::vector<Plan> plans(order.size() + 1);
  for (int64_t end = 1; end <= std::ssize(order); ++end) {
    const int64_t length = lengths[order[end - 1]];
    const int64_t most = std::clamp<int64_t>(limits.max_tokens / length, 1, end);
    for (int64_t rows = 1; rows <= most; ++rows) {
      if (!limits.may_pad && lengths[order[end - rows]] != length) break;
      const int64_t cost = plans[end - rows].cost + limits.call_tokens + rows * length;
      if (rows == 1 || cost < plans[end].cost) plans[end] = {cost, rows};
    }
  }

  std::vector<std::vector<size_t>> batches;
  for (int64_t end = std::ssize(order); end > 0; end -= plans[end].rows)
    batches.emplace_back(order.begin() + (end - plans[end].rows), order.begin() + end);
  return batches;
}

}  // namespace rushlight::tasks
