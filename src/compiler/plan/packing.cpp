#include "compiler/plan/packing.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <unordered_set>

#include "rushlight/platform.h"
#include "support/bytes.h"

namespace rushlight {
namespace {

using Neighbours = std::vector<std::vector<int>>;

// Past this many pairs for each buffer, looking at every pair would make planning quadratic.
constexpr size_t kMaxPairsPerBuffer = 64;

std::vector<int> sorted_by(size_t count, const auto& key) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int i) { return std::pair(key(i), i); });
  return order;
}

// At least 1, so that a buffer that is empty in the example still has a place in the order.
int64_t example_size(const Lifetime& buffer) {
  return std::clamp<int64_t>(buffer.bytes.example(), 1, INT64_MAX >> 24);
}

// For each buffer, those that live at the same time. None if there are too many.
std::optional<Neighbours> find_neighbours(std::span<const Lifetime> buffers) {
  Neighbours neighbours(buffers.size());
  std::vector<int> live;
  size_t pairs = 0;
  for (const int next : sorted_by(buffers.size(), [&](int i) { return buffers[i].first; })) {
    std::erase_if(live, [&](int i) { return buffers[i].last < buffers[next].first; });
    pairs += live.size();
    if (pairs > kMaxPairsPerBuffer * buffers.size()) return std::nullopt;
    for (const int other : live) neighbours[other].push_back(next);
    neighbours[next] = live;
    live.push_back(next);
  }
  return neighbours;
}

// Largest first, each into the tightest gap that its neighbours leave.
std::vector<int64_t> example_offsets(std::span<const Lifetime> buffers,
                                     const Neighbours& neighbours) {
  std::vector<int64_t> offsets(buffers.size(), -1);
  for (const int next :
       sorted_by(buffers.size(), [&](int i) { return -example_size(buffers[i]); })) {
    std::vector<int> placed = neighbours[next];
    std::erase_if(placed, [&](int i) { return offsets[i] < 0; });
    std::ranges::sort(placed, {}, [&](int i) { return offsets[i]; });
    int64_t top = 0;
    int64_t tightest = INT64_MAX;
    for (const int other : placed) {
      const int64_t gap = offsets[other] - top;
      if (gap >= example_size(buffers[next]) && gap < tightest) {
        tightest = gap;
        offsets[next] = top;
      }
      top = std::max(top, offsets[other] + example_size(buffers[other]));
    }
    if (offsets[next] < 0) offsets[next] = top;
  }
  return offsets;
}

Packing pack_by_size(std::span<const Lifetime> buffers, const Neighbours& neighbours,
                     const Shorten& shorten) {
  const std::vector<int64_t> heights = example_offsets(buffers, neighbours);
  Packing packing = {std::vector<SymInt>(buffers.size())};
  std::vector<SymInt> ends(buffers.size());
  std::unordered_set<SymInt> distinct_ends;  // Layers repeat, and so do their ends.
  for (const int next : sorted_by(buffers.size(), [&](int i) { return heights[i]; })) {
    SymInt& offset = packing.offsets[next];
    for (const int other : neighbours[next]) {
      if (heights[other] < heights[next]) offset = shorten(max(offset, ends[other]));
    }
    ends[next] = shorten(offset + buffers[next].bytes);
    if (distinct_ends.insert(ends[next]).second)
      packing.total = shorten(max(packing.total, ends[next]));
  }
  return packing;
}

Packing pack_in_slots(std::span<const Lifetime> buffers, const Shorten& shorten) {
  const Slots slots = assign_slots(buffers, shorten);
  Packing packing;
  std::vector<SymInt> starts;
  for (const SymInt& bytes : slots.bytes) {
    starts.push_back(packing.total);
    packing.total = shorten(packing.total + bytes);
  }
  for (const size_t slot : slots.of_buffer) packing.offsets.push_back(starts[slot]);
  return packing;
}

}  // namespace

Slots assign_slots(std::span<const Lifetime> buffers, const Shorten& shorten) {
  Slots slots = {std::vector<size_t>(buffers.size())};
  std::multimap<int, size_t> busy;       // By the last use.
  std::multimap<int64_t, size_t> spare;  // By the example size.
  for (const int next : sorted_by(buffers.size(), [&](int i) { return buffers[i].first; })) {
    for (; !busy.empty() && busy.begin()->first < buffers[next].first; busy.erase(busy.begin())) {
      spare.emplace(slots.bytes[busy.begin()->second].example(), busy.begin()->second);
    }
    if (spare.empty()) {
      spare.emplace(0, slots.bytes.size());
      slots.bytes.emplace_back();
    }
    auto fit = spare.lower_bound(example_size(buffers[next]));
    if (fit == spare.end()) --fit;
    const size_t slot = slots.of_buffer[next] = fit->second;
    spare.erase(fit);
    slots.bytes[slot] = shorten(max(slots.bytes[slot], buffers[next].bytes));
    busy.emplace(buffers[next].last, slot);
  }
  return slots;
}

Packing pack(std::span<const Lifetime> buffers, const Shorten& shorten) {
  std::vector<Lifetime> aligned(buffers.begin(), buffers.end());
  for (Lifetime& buffer : aligned)
    buffer.bytes = ceil_div(buffer.bytes, SymInt(kAlignment)) * kAlignment;
  const std::optional<Neighbours> neighbours = find_neighbours(aligned);
  return neighbours ? pack_by_size(aligned, *neighbours, shorten) : pack_in_slots(aligned, shorten);
}

}  // namespace rushlight
