// Sorting and searching. Elements are compared as unsigned keys, so a NaN needs no special case.
#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "runtime/cpu/kernels.h"
#include "runtime/cpu/loop_nest.h"

namespace rushlight::cpu {
namespace {

uint64_t key_of(int64_t x) { return static_cast<uint64_t>(x) ^ (uint64_t{1} << 63); }

uint64_t key_of(float x) {
  constexpr uint32_t kSign = uint32_t{1} << 31;
  // Adding 0 turns -0 into 0, which it equals.
  const auto bits = std::bit_cast<uint32_t>(x + 0.0F);
  return std::isnan(x) ? UINT32_MAX : (bits & kSign) != 0 ? ~bits : bits | kSign;
}

Step& with_element(DType dtype, const auto& function) {
  return dtype == DType::kF32 ? function(float{}) : function(int64_t{});
}

struct Entry {
  uint64_t key;
  int64_t position;

  bool operator<(const Entry& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

// Below this many, a radix sort spends more on its counters than it saves.
constexpr int64_t kMinForRadixSort = 256;

// Sorts by one byte of the keys at a time, keeping the order of equal ones. The result lies in
// either `entries` or `spare`.
const Entry* radix_sort(Entry* entries, Entry* spare, int64_t count) {
  uint64_t varying = 0;
  for (int64_t i = 0; i < count; ++i) varying |= entries[i].key ^ entries[0].key;
  for (int shift = 0; shift < 64; shift += 8) {
    const auto byte_of = [shift](uint64_t key) { return static_cast<uint8_t>(key >> shift); };
    if (byte_of(varying) == 0) continue;
    std::array<int64_t, 256> next{};
    for (int64_t i = 0; i < count; ++i) ++next[byte_of(entries[i].key)];
    int64_t total = 0;
    for (int64_t& slot : next) slot = std::exchange(total, total + slot);
    for (int64_t i = 0; i < count; ++i) spare[next[byte_of(entries[i].key)]++] = entries[i];
    std::swap(entries, spare);
  }
  return entries;
}

// The first `count` of `size` keys in order. `entries` has room for twice `count`.
const Entry* first_in_order(const auto& key_at, int64_t size, int64_t count, Entry* entries) {
  for (int64_t i = 0; i < count; ++i) entries[i] = {key_at(i), i};
  if (count == size && count >= kMinForRadixSort) {
    return radix_sort(entries, entries + count, count);
  }
  // Candidates gather until there is no room, and the better half stays. With each cut fewer keys
  // get past the bar, so a small selection costs little more than one look at each key.
  int64_t held = count;
  uint64_t bar = std::max_element(entries, entries + count)->key;
  const auto cut = [&] {
    std::nth_element(entries, entries + count - 1, entries + held);
    held = count;
    bar = entries[count - 1].key;
  };
  for (int64_t i = count; i < size; ++i) {
    const uint64_t key = key_at(i);
    if (key >= bar) continue;
    entries[held++] = {key, i};
    if (held == 2 * count) cut();
  }
  if (held > count) cut();
  std::sort(entries, entries + count);
  return entries;
}

}  // namespace

Step& sort(const Op::Sort& op, Planner& planner) {
  LoopNest& lines = nest_of(planner, {&op.x, &op.out});
  lines.add_in_memory_order(~(1U << op.dim));
  const auto entries = planner.scratch.add<Entry>(2 * op.count);
  return with_element(op.x.dtype, [&]<class T>(T) -> Step& {
    return planner.step(
        planner.ranges_of(lines.count()), [&op, &lines, entries](Range items, Scratch& scratch) {
          const uint64_t reversal = op.descending ? UINT64_MAX : 0;
          const int64_t count = op.count;
          const int64_t stride = op.x.strides[op.dim];
          const int64_t out_stride = op.out.strides[op.dim];
          lines.for_each(items, [&](const Offsets& at) {
            const T* line = op.x.as<const T>() + at[0];
            const auto key_at = [=](int64_t i) { return key_of(line[i * stride]) ^ reversal; };
            const Entry* sorted =
                first_in_order(key_at, op.x.sizes[op.dim], count, entries.in(scratch));
            int64_t* positions = op.out.as<int64_t>() + at[1];
            for (int64_t i = 0; i < count; ++i) positions[i * out_stride] = sorted[i].position;
          });
        });
  });
}

Step& search(const Op::Search& op, Planner& planner) {
  TensorView lines = op.sorted;  // Where the sorted line of each value starts.
  const int64_t size = lines.shape().back();
  const int64_t stride = std::exchange(lines.strides[lines.rank - 1], 0);
  LoopNest& nest = nest_of(planner, {&op.out, &op.values, &lines});
  nest.add_in_memory_order();
  return with_element(lines.dtype, [&]<class T>(T) -> Step& {
    return nest.plan(planner, [&op, size, stride](const Offsets& at) {
      const uint64_t value = key_of(op.values.as<const T>()[at[1]]);
      int64_t low = 0;
      for (int64_t high = size; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        const uint64_t element = key_of(op.sorted.as<const T>()[at[2] + middle * stride]);
        const bool is_passed = op.after_equals ? element <= value : element < value;
        low = is_passed ? middle + 1 : low;
        high = is_passed ? high : middle;
      }
      op.out.as<int64_t>()[at[0]] = low;
    });
  });
}

}  // namespace rushlight::cpu
