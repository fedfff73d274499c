// Sorting and searching. Elements are compared as unsigned keys, so a NaN needs no special case.
#include "runtime/cpu/ordering.h"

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
  // With masks, since the data would mislead branches.
  return (bits ^ ((0U - (bits >> 31)) | kSign)) | (0U - static_cast<uint32_t>(std::isnan(x)));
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

// Puts each key after as many as are below it. That takes quadratic time, but on vectors and with
// no branch on the data. Only the lowest 32 bits of a key count.
void sort_by_counting(CountBelow* count_below, const auto& key_at, int64_t size, Entry* entries) {
  int32_t keys[kMaxCountedKeys];
  int32_t below[kMaxCountedKeys];
  std::fill_n(keys + (size - 1) / kCountedBlock * kCountedBlock, kCountedBlock, 0);
  for (int64_t i = 0; i < size; ++i) keys[i] = static_cast<int32_t>(key_at(i) ^ 0x80000000U);
  count_below(keys, size, below);
  int32_t* equals_placed = keys;
  std::fill_n(equals_placed, size, 0);
  for (int64_t i = 0; i < size; ++i) entries[below[i] + equals_placed[below[i]]++].position = i;
}

enum class SortMethod : uint8_t { kCounting, kRadix, kSelection };

SortMethod method_for(const Op::Sort& op, int64_t lanes) {
  const int64_t size = op.x.sizes[op.dim];
  if (op.x.dtype == DType::kF32 && size <= lanes * std::min<int64_t>(64, 12 + 4 * op.count))
    return SortMethod::kCounting;
  return size >= kMinForRadixSort && op.count > size / 8 ? SortMethod::kRadix
                                                         : SortMethod::kSelection;
}

// The first `count` of `size` keys in order. For a selection `entries` has room for twice `count`,
// and otherwise for twice `size`.
const Entry* first_in_order(SortMethod method, const auto& key_at, int64_t size, int64_t count,
                            Entry* entries) {
  if (method == SortMethod::kRadix) count = size;
  for (int64_t i = 0; i < count; ++i) entries[i] = {key_at(i), i};
  if (method == SortMethod::kRadix) return radix_sort(entries, entries + count, count);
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

// The searches that take their steps in turn, so that none waits for its own loads.
constexpr int kSearches = 16;

// Searches for the values from `first` on in one line of the result.
template <class T>
void search_together(const Op::Search& op, const Loop& line, const Offsets& at, int64_t first,
                     int64_t stride) {
  const int64_t count = std::min<int64_t>(kSearches, line.size - first);
  const int64_t step = line.strides[2];
  const T* sorted = op.sorted.as<T>() + at[2] + first * step;
  uint64_t values[kSearches];
  int64_t passed[kSearches] = {};
  for (int64_t i = 0; i < count; ++i)
    values[i] = key_of(op.values.as<T>()[at[1] + (first + i) * line.strides[1]]);
  const bool after_equals = op.after_equals;
  // What is left halves whichever way a comparison goes, so all searches take as many steps.
  for (int64_t left = op.sorted.shape().back(); left > 0; left /= 2) {
    const int64_t half = left - left / 2;
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t element = key_of(sorted[i * step + (passed[i] + half - 1) * stride]);
      passed[i] += half * ((element < values[i]) | (after_equals & (element == values[i])));
    }
  }
  for (int64_t i = 0; i < count; ++i)
    op.out.as<int64_t>()[at[0] + (first + i) * line.strides[0]] = passed[i];
}

}  // namespace

Step& plan_sort(const Op::Sort& op, Planner& planner, CountBelow* count_below, int64_t lanes) {
  LoopNest& lines = nest_of(planner, {&op.x, &op.out});
  lines.add_in_memory_order(~(1U << op.dim));
  const SortMethod method = method_for(op, lanes);
  const auto entries = planner.scratch.add<Entry>(
      2 * (method == SortMethod::kSelection ? op.count : op.x.sizes[op.dim]));
  return with_element(op.x.dtype, [&]<class T>(T) -> Step& {
    return planner.step(
        planner.ranges_of(lines.count()), [=, &op, &lines](Range items, Scratch& scratch) {
          const uint64_t reversal = op.descending ? UINT64_MAX : 0;
          const int64_t count = op.count;
          const int64_t stride = op.x.strides[op.dim];
          const int64_t out_stride = op.out.strides[op.dim];
          lines.for_each(items, [&](const Offsets& at) {
            const T* line = op.x.as<const T>() + at[0];
            const auto key_at = [=](int64_t i) { return key_of(line[i * stride]) ^ reversal; };
            const int64_t size = op.x.sizes[op.dim];
            const Entry* sorted = entries.in(scratch);
            if (method == SortMethod::kCounting) {
              sort_by_counting(count_below, key_at, size, entries.in(scratch));
            } else {
              sorted = first_in_order(method, key_at, size, count, entries.in(scratch));
            }
            int64_t* positions = op.out.as<int64_t>() + at[1];
            for (int64_t i = 0; i < count; ++i) positions[i * out_stride] = sorted[i].position;
          });
        });
  });
}

Step& search(const Op::Search& op, Planner& planner) {
  TensorView lines = op.sorted;  // Where the sorted line of each value starts.
  const int64_t stride = std::exchange(lines.strides[lines.rank - 1], 0);
  LoopNest& nest = nest_of(planner, {&op.out, &op.values, &lines});
  nest.add_in_memory_order();
  const Loop& line = planner.make<Loop>(nest.remove_innermost());
  const int64_t groups = ceil_div<int64_t>(line.size, kSearches);
  return with_element(lines.dtype, [&]<class T>(T) -> Step& {
    const auto run = [&op, &nest, &line, groups, stride](Range items, Scratch&) {
      for (int64_t item = items.begin; item < items.end; ++item)
        search_together<T>(op, line, nest.offsets(item / groups), item % groups * kSearches,
                           stride);
    };
    return planner.step(planner.ranges_of(nest.count() * groups), run);
  });
}

}  // namespace rushlight::cpu
