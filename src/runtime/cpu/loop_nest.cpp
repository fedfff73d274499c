#include "runtime/cpu/loop_nest.h"

#include <algorithm>
#include <cstdlib>

namespace rushlight::cpu {

LoopNest::LoopNest(std::span<const TensorView* const> tensors)
    : tensor_count_(static_cast<int>(tensors.size())) {
  for (int i = 0; i < tensor_count_; ++i) tensors_[i] = tensors[i];
}

void LoopNest::add(int dim) {
  Loop loop = {tensors_[0]->sizes[dim], {}};
  if (loop.size == 1) return;
  bool continues_last = depth_ > 0;
  for (int i = 0; i < tensor_count_; ++i) {
    loop.strides[i] = tensors_[i]->strides[dim];
    continues_last = continues_last && loops_[depth_ - 1].strides[i] == loop.strides[i] * loop.size;
  }
  if (continues_last) loop.size *= loops_[--depth_].size;
  loops_[depth_++] = loop;
}

void LoopNest::add_leading(int count) {
  for (int dim = 0; dim < count; ++dim) add(dim);
}

void LoopNest::add_in_memory_order(uint32_t dims) {
  const TensorView& first = *tensors_[0];
  const auto stride = [&](int dim) { return std::abs(first.strides[dim]); };
  std::array<int, kMaxRank> order;
  int count = 0;
  for (int dim = 0; dim < first.rank; ++dim) {
    if ((dims >> dim & 1) == 0 || first.sizes[dim] == 1) continue;
    int place = count++;
    for (; place > 0 && stride(order[place - 1]) < stride(dim); --place) {
      order[place] = order[place - 1];
    }
    order[place] = dim;
  }
  for (int i = 0; i < count; ++i) add(order[i]);
}

Loop LoopNest::remove(int level) {
  const Loop loop = loops_[level];
  for (--depth_; level < depth_; ++level) loops_[level] = loops_[level + 1];
  return loop;
}

int64_t LoopNest::count() const {
  int64_t count = 1;
  for (int level = 0; level < depth_; ++level) count *= loops_[level].size;
  return count;
}

Offsets LoopNest::offsets(int64_t position) const {
  Offsets offsets{};
  for (int level = depth_ - 1; position != 0; --level) {
    const Loop& loop = loops_[level];
    const int64_t index = position % loop.size;
    position /= loop.size;
    for (int i = 0; i < tensor_count_; ++i) offsets[i] += index * loop.strides[i];
  }
  return offsets;
}

}  // namespace rushlight::cpu
