#include "runtime/cpu/sampling/taps.h"

#include "runtime/cpu/simd/bundle.h"

RUSHLIGHT_BEGIN_ISA
namespace {

#ifdef RUSHLIGHT_ISA_AVX512
// As FirstLanes, for up to four. A whole vector would nearly always span two cache lines.
class FewLanes {
 public:
  RUSHLIGHT_INLINE explicit FewLanes(int64_t count) : mask_(first_lanes(count).raw) {}
  RUSHLIGHT_INLINE Vec read(const float* from) const {
    return Vec{_mm512_zextps128_ps512(_mm_maskz_loadu_ps(mask_, from))};
  }
  RUSHLIGHT_INLINE void write(Vec v, float* to) const {
    __m128 low = _mm512_castps512_ps128(v.raw);
    // Or GCC merges the two into a masked extraction, which faults on the lanes that it leaves out.
    __asm__("" : "+v"(low));
    _mm_mask_storeu_ps(to, mask_, low);
  }

 private:
  __mmask8 mask_;
};
#endif

// One piece of each of the sums. `kCount` is the number of taps, if that is known.
template <int kCount>
RUSHLIGHT_INLINE void sum_piece(const auto& lanes, TapSource from, Taps taps, int64_t sums,
                                float* to, int64_t to_stride) {
  const int64_t count = kCount > 0 ? kCount : taps.count;
  for (int64_t i = 0; i < sums; ++i, from.data += from.sum_stride, to += to_stride) {
    decltype(lanes.read(to)) sum;
    if constexpr (kIsBundle<decltype(sum)>) {
      RUSHLIGHT_UNROLL
      for (Vec& part : sum.parts) part = zeros();
    } else {
      sum = zeros();
    }
    const auto add = [&](int64_t tap) RUSHLIGHT_INLINE_LAMBDA {
      int64_t position = *taps.positions.at(i, tap);
      if (static_cast<uint64_t>(position) >= static_cast<uint64_t>(taps.size)) [[unlikely]] {
        if (taps.skips) return;
        position = position < 0 ? 0 : taps.size - 1;
      }
      sum = mul_add(lanes.read(from.data + position * from.position_stride),
                    splat(*taps.weights.at(i, tap)), sum);
    };
    if constexpr (kCount > 0) {
      RUSHLIGHT_UNROLL
      for (int tap = 0; tap < kCount; ++tap) add(tap);
    } else {
      for (int64_t tap = 0; tap < count; ++tap) add(tap);
    }
    lanes.write(sum, to);
  }
}

}  // namespace

void sum_taps(TapSource from, const Taps& taps, int64_t sums, int64_t width, float* to,
              int64_t to_stride) {
  // With so little arithmetic, the loops themselves would take most of the time.
  const auto sum_narrow = [&](const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
    if (taps.count == 2) return sum_piece<2>(lanes, from, taps, sums, to, to_stride);
    if (taps.count == 4) return sum_piece<4>(lanes, from, taps, sums, to, to_stride);
    sum_piece<0>(lanes, from, taps, sums, to, to_stride);
  };
#ifdef RUSHLIGHT_ISA_AVX512
  if (width <= 4) return sum_narrow(FewLanes(width));
#endif
  if (width <= kLanes) return sum_narrow(FirstLanes(width));
  Taps own = taps;
  for (int64_t i = 0; i < sums; ++i, from.data += from.sum_stride, to += to_stride) {
    for_each_bundle(width, [&](int64_t at, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
      sum_piece<0>(lanes, {from.data + at, 0, from.position_stride}, own, 1, to + at, 0);
    });
    own.positions.data += own.positions.row_stride;
    own.weights.data += own.weights.row_stride;
  }
}

RUSHLIGHT_END_ISA
