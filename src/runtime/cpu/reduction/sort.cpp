#include "runtime/cpu/ordering.h"
#include "runtime/cpu/simd/integers.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

template <int kVectors>
RUSHLIGHT_INLINE void count_for_block(const int32_t* keys, int64_t size, int64_t first,
                                      int32_t* counts) {
  SignedInts block[kVectors];
  SignedInts below[kVectors] = {};
  __builtin_memcpy(block, keys + first, sizeof block);
  for (int64_t i = 0; i < size; ++i) {
    RUSHLIGHT_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      if constexpr (kHasLaneMasks) {
        below[j] = block[j] > keys[i] ? below[j] + 1 : below[j];
      } else {
        below[j] -= block[j] > keys[i];
      }
    }
  }
  __builtin_memcpy(counts + first, below, sizeof below);
}

void count_below(const int32_t* keys, int64_t size, int32_t* counts) {
  int64_t first = 0;
  for (; size - first > 2 * kLanes; first += 4 * kLanes)
    count_for_block<4>(keys, size, first, counts);
  if (first < size) count_for_block<2>(keys, size, first, counts);
}

}  // namespace

Step& sort(const Op::Sort& op, Planner& planner) {
  return plan_sort(op, planner, count_below, kLanes);
}

RUSHLIGHT_END_ISA
