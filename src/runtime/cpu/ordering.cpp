// Sorting and searching. Elements are compared as unsigned keys, so a NaN needs no special case.
#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "runtime/cpu/kernels.h"
#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/parallel.h"

namespace rushlight::cpu {
namespace {

uint64_t key_of(int64_t x) { return static_cast<uint64_t>(x) ^ (uint64_t{1} << 63); }

uint64_t key_of(float x) {
  constexpr uint32_t kSign = uint32_t{1} << 31;
  // Adding 0 turns -0 into 0, which it equals.
  const auto bits = std::bit_cast<uint32_t>(x + 0.0F);
  return std::isnan(x) ? UINT32_MAX : (bits & kSign) != 0 ? ~bits : bits | kSign;
}

void with_element(DType dtype, const auto& function) {
  dtype == DType::kF32 ? function(float{}) : function(int64_t{});
}

struct Entry {
  uint64_t key;
  int64_t position;

  bool operator<(const Entry& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

// A comparison that the branch predictor gets wrong half of the time.
constexpr int64_t kCyclesPerComparison = 8;
// Below this many, a radix sort spends more on its counters than it saves.
constexpr int64_t kLeastForRadixSort = 256;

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
  if (count == size && count >= kLeastForRadixSort) {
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

int64_t halvings(int64_t size) {
  return static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(size)));
}

}  // namespace

Status sort(const Call& call) {
  const TensorView& x = call.inputs[0];
  const TensorView& out = call.outputs[0];
  const int64_t dim = call.integers[0];
  const uint64_t reversal = call.integers[1] != 0 ? UINT64_MAX : 0;
  const int64_t count = out.sizes[dim];
  const int64_t stride = x.strides[dim];
  LoopNest lines({&x, &out});
  lines.add_in_memory_order(~(1U << dim));

  Workers workers(
      call, 2 * x.element_count() + out.element_count() * halvings(count) * kCyclesPerComparison);
  ScratchLayout layout;
  const auto entries = layout.add<Entry>(2 * count);
  RUSHLIGHT_TRY(workers.reserve(layout));
  with_element(x.dtype, [&]<class T>(T) {
    workers.for_ranges(lines.count(), [&](int64_t begin, int64_t end, std::byte* scratch) {
      lines.for_each(begin, end, [&](const Offsets& at) {
        const T* line = x.as<const T>() + at[0];
        const auto key_at = [=](int64_t i) { return key_of(line[i * stride]) ^ reversal; };
        const Entry* sorted = first_in_order(key_at, x.sizes[dim], count, entries.in(scratch));
        int64_t* positions = out.as<int64_t>() + at[1];
        for (int64_t i = 0; i < count; ++i) positions[i * out.strides[dim]] = sorted[i].position;
      });
    });
  });
  return {};
}

Status search(const Call& call) {
  const TensorView& out = call.outputs[0];
  const int last = out.rank - 1;
  const bool after_equals = call.integers[0] != 0;
  TensorView lines = call.inputs[0];  // Where the sorted line of each value starts.
  const int64_t size = lines.sizes[last];
  const int64_t stride = std::exchange(lines.strides[last], 0);
  LoopNest nest({&out, &call.inputs[1], &lines});
  nest.add_in_memory_order();

  const Workers workers(call, out.element_count() * halvings(size) * kCyclesPerComparison);
  with_element(lines.dtype, [&]<class T>(T) {
    workers.for_ranges(nest.count(), [&](int64_t begin, int64_t end, std::byte*) {
      nest.for_each(begin, end, [&](const Offsets& at) {
        const uint64_t value = key_of(call.inputs[1].as<const T>()[at[1]]);
        int64_t low = 0;
        for (int64_t high = size; low < high;) {
          const int64_t middle = low + (high - low) / 2;
          const uint64_t element = key_of(lines.as<const T>()[at[2] + middle * stride]);
          const bool is_passed = after_equals ? element <= value : element < value;
          low = is_passed ? middle + 1 : low;
          high = is_passed ? high : middle;
        }
        out.as<int64_t>()[at[0]] = low;
      });
    });
  });
  return {};
}

}  // namespace rushlight::cpu
