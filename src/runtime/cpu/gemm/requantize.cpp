#include "runtime/cpu/gemm/requantize.h"

#include <algorithm>
#include <type_traits>

#include "format/quantization.h"
#include "runtime/cpu/elementwise/term_loops.h"
#include "runtime/cpu/simd/integers.h"
#include "runtime/cpu/simd/quantize.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// A value beyond this saturates, whatever the zero point.
constexpr float kMaxLevel = 256;
// The vectors of a row that are packed to int8 together. Where a panel is one, that is several.
constexpr int kWideVectors = kVectorsPerPanel == 1 ? 4 : kVectorsPerPanel;

// Rounds, adds the zero point and saturates. That takes fewer instructions in integers than in
// floats. The values are within kMaxLevel, or NaNs, which x86 converts to the least int32.
template <int kVectors>
RUSHLIGHT_INLINE void store_rounded(const Vec (&v)[kVectors], int16_t zero_point, int8_t* to) {
#if defined(RUSHLIGHT_ISA_AVX512)
  const auto pair = [&](int i) RUSHLIGHT_INLINE_LAMBDA {
    const __m512i first = _mm512_maskz_cvtps_epi32(0xFFFF, v[i % kVectors].raw);
    const __m512i second = _mm512_maskz_cvtps_epi32(0xFFFF, v[(i + 1) % kVectors].raw);
    return _mm512_adds_epi16(_mm512_packs_epi32(first, second), _mm512_set1_epi16(zero_point));
  };
  const __m512i bytes = in_order(_mm512_packs_epi16(pair(0), pair(2)));
  __builtin_memcpy(to, &bytes, kVectors * kLanes);
#elif defined(RUSHLIGHT_ISA_AVX2)
  const __m256i levels = _mm256_adds_epi16(
      _mm256_packs_epi32(_mm256_cvtps_epi32(v[0].raw), _mm256_cvtps_epi32(v[1].raw)),
      _mm256_set1_epi16(zero_point));
  const __m128i bytes =
      _mm_packs_epi16(_mm256_castsi256_si128(levels), _mm256_extracti128_si256(levels, 1));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm_shuffle_epi32(bytes, _MM_SHUFFLE(3, 1, 2, 0)));
#elif defined(RUSHLIGHT_ISA_NEON)
  int32x4_t whole[4];
  RUSHLIGHT_UNROLL
  for (int i = 0; i < 4; ++i) whole[i] = vcvtnq_s32_f32(vmaxnmq_f32(v[i].raw, vdupq_n_f32(-256)));
  const int16x8_t zero = vdupq_n_s16(zero_point);
  const int16x8_t low = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(whole[0]), whole[1]), zero);
  const int16x8_t high = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(whole[2]), whole[3]), zero);
  vst1q_s8(to, vqmovn_high_s16(vqmovn_s16(low), high));
#else
  RUSHLIGHT_UNROLL
  for (int i = 0; i < kVectorsPerPanel; ++i)
    store_int8(nearest(v[i]) + splat(zero_point), to + i * kLanes);
#endif
}

// The choices that each row makes. Where they are constants, its loop has no branches.
struct RowOptions {
  bool varies_by_row = false;
  bool adds_floats = false;
  bool adds_int8 = false;
  Activation activation = Activation::kNone;
  bool gives_int8 = true;
  bool has_factors = false;

  bool operator==(const RowOptions&) const = default;
};

struct Job {
  const Op::Layer& op;
  const EpiloguePattern& pattern;
  const AccBlock& sums;
  Plane residual;
  const float* channel_factors;
  Plane out;
  float min_level;
  float max_level;
};

// Each channel's scale, for a panel's width of them that need not start at a panel's edge.
RUSHLIGHT_INLINE Vec read_scales(const TensorView& scales, int64_t channel, const auto& lanes) {
  return scales.dtype == DType::kF16 ? read_floats(lanes, scales.as<uint16_t>() + channel)
                                     : read_floats(lanes, scales.as<float>() + channel);
}

// Up to kVectors of columns, which fill those unless Lanes is FirstLanes.
template <bool kHasIntegers, int kVectors, class Lanes>
RUSHLIGHT_INLINE void write_columns(const Job& job, int64_t column, const RowOptions options) {
  const AccBlock sums = job.sums;
  const int64_t width = sums.columns - column;
  const auto for_each_part = [&](const auto& function) RUSHLIGHT_INLINE_LAMBDA {
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      function(v, Lanes(std::clamp<int64_t>(width - v * kLanes, 0, kLanes)));
    }
  };

  using Row = Vec[kVectors];
  Row bias, scales, weight_sums, factors, excess;
  for_each_part([&](int v, const Lanes& lanes) RUSHLIGHT_INLINE_LAMBDA {
    const int64_t channel = sums.channel + column + v * kLanes;
    bias[v] = lanes.read(job.op.bias.as<float>() + channel);
    scales[v] =
        sums.kind == AccKind::kScaledFloats ? splat(1) : read_scales(job.op.scales, channel, lanes);
    weight_sums[v] = lanes.read(job.op.weight_sums.as<float>() + channel);
    if (sums.kind == AccKind::kWholeFloats) weight_sums[v] = to_floats(as_ints(weight_sums[v]));
  });
  const auto use_row = [&](int64_t row) RUSHLIGHT_INLINE_LAMBDA {
    const Vec zero = splat(sums.x_zeros[row] + sums.x_bias);
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      factors[v] = splat(sums.x_scales[row]) * scales[v];
      excess[v] =
          kHasIntegers ? as_floats(to_ints(zero) * as_ints(weight_sums[v])) : zero * weight_sums[v];
    }
  };
  use_row(0);

  const Vec low = splat(job.pattern.post_ops.low);
  const Vec high = splat(job.pattern.post_ops.high);
  const QuantParams from_int8 = job.pattern.from_int8.value_or(QuantParams());
  const QuantParams to_int8 = job.pattern.to_int8.value_or(QuantParams());
  const auto zero_point = static_cast<int16_t>(to_int8.zero_point);
  const Vec min_level = splat(job.min_level), max_level = splat(job.max_level);
  const Plane residual = job.residual;
  const Plane out = job.out;
  const float* const channel_factors = job.channel_factors + column;
  for (int64_t row = 0; row < sums.rows; ++row) {
    if (options.varies_by_row) use_row(row);
    const float* from = static_cast<float*>(sums.data) + row * sums.stride + column;
    const int64_t beside = row * residual.row_stride + column;
    const int64_t at = row * out.row_stride + column;
    // Prefetches the output and residual rows of the next block.
    if (options.gives_int8)
      prefetch(reinterpret_cast<uintptr_t>(out.data) + at + sums.rows * out.row_stride);
    if (options.adds_int8)
      prefetch(reinterpret_cast<uintptr_t>(residual.data) + beside +
               sums.rows * residual.row_stride);
    Row values;
    for_each_part([&](int v, const Lanes& lanes) RUSHLIGHT_INLINE_LAMBDA {
      const Ints sum = load_ints(from + v * kLanes);
      Vec value = kHasIntegers ? to_floats(sum - as_ints(excess[v])) : as_floats(sum) - excess[v];
      value = value * factors[v] + bias[v];
      if (options.adds_floats) {
        value = value + lanes.read(static_cast<float*>(residual.data) + beside + v * kLanes);
      } else if (options.adds_int8) {
        const Vec q = read_int8(lanes, static_cast<int8_t*>(residual.data) + beside + v * kLanes);
        value = value + from_levels(q, splat(from_int8.factor), splat(from_int8.zero_point));
      }
      if (options.activation == Activation::kClamp) value = clamp(value, low, high);
      if (options.activation == Activation::kHardswish) value = hardswish(value);
      if (options.has_factors) value = value * lanes.read(channel_factors + v * kLanes);
      values[v] = clamp(value * splat(to_int8.factor), min_level, max_level);
      if (!options.gives_int8) lanes.write(value, static_cast<float*>(out.data) + at + v * kLanes);
    });
    if (!options.gives_int8) continue;
    int8_t* to = static_cast<int8_t*>(out.data) + at;
    if constexpr (std::is_same_v<Lanes, AllLanes>) {
      store_rounded(values, zero_point, to);
    } else {
      int8_t bytes[kVectors][kLanes];
      store_rounded(values, zero_point, reinterpret_cast<int8_t*>(bytes));
      for_each_part([&](int v, const Lanes& lanes)
                        RUSHLIGHT_INLINE_LAMBDA { lanes.write_bytes(bytes[v], to + v * kLanes); });
    }
  }
}

template <bool kHasIntegers>
void write_panels(const Job& job, const RowOptions options) {
  // Nearly all layers of a convolutional network are one of these.
  constexpr RowOptions kPlain;
  constexpr RowOptions kResidual = {.adds_int8 = true};
  const int64_t columns = job.sums.columns;
  const auto write_all = [&](const RowOptions chosen) RUSHLIGHT_INLINE_LAMBDA {
    int64_t column = 0;
    const auto write_whole = [&]<int kVectors>() RUSHLIGHT_INLINE_LAMBDA {
      for (; column + kVectors * kLanes <= columns; column += kVectors * kLanes)
        write_columns<kHasIntegers, kVectors, AllLanes>(job, column, chosen);
    };
    write_whole.template operator()<kWideVectors>();
    if constexpr (kHasLaneMasks) {
      write_whole.template operator()<2>();
      for (; column < columns; column += kLanes)
        write_columns<kHasIntegers, 1, FirstLanes>(job, column, chosen);
    }
  };
  if (options == kPlain) {
    write_all(kPlain);
  } else if (kHasIntegers && options == kResidual) {
    write_all(kResidual);
  } else {
    write_all(options);
  }
  if (const int64_t rest = columns % kPanelWidth; !kHasLaneMasks && rest > 0)
    write_columns<kHasIntegers, kVectorsPerPanel, FirstLanes>(job, columns - rest, options);
}

}  // namespace

Requantizer::Requantizer(const Op::Layer& op, ScratchLayout& layout)
    : op_(op), epilogue_(op, layout), pattern_(epilogue_.pattern().value_or(EpiloguePattern())) {
  min_level_ = -kMaxLevel;
  max_level_ = kMaxLevel;
  // A positive scale preserves order, so the clamp merges with the one to kMaxLevel.
  if (pattern_.to_int8 && pattern_.to_int8->factor > 0 && pattern_.factors == 0 &&
      pattern_.post_ops.activation == Activation::kClamp) {
    min_level_ =
        std::clamp(pattern_.post_ops.low * pattern_.to_int8->factor, -kMaxLevel, kMaxLevel);
    max_level_ =
        std::clamp(pattern_.post_ops.high * pattern_.to_int8->factor, -kMaxLevel, kMaxLevel);
    pattern_.post_ops = {};
  }
}

void Requantizer::write(const AccBlock& sums, const OutputBlock& out, Scratch& scratch) const {
  const bool is_direct = epilogue_.pattern().has_value();
  const Plane in_place = {sums.data, sums.stride, 1};
  const Job job = {op_,
                   pattern_,
                   sums,
                   out.planes[pattern_.residual],
                   static_cast<const float*>(out.planes[pattern_.factors].data),
                   is_direct ? out.planes[0] : in_place,
                   min_level_,
                   max_level_};
  const RowOptions options = {sums.varies_by_row,
                              pattern_.residual != 0 && !pattern_.from_int8,
                              pattern_.from_int8.has_value(),
                              pattern_.post_ops.activation,
                              pattern_.to_int8.has_value(),
                              pattern_.factors != 0};
  if (sums.kind == AccKind::kIntegers) {
    write_panels<true>(job, options);
  } else {
    write_panels<false>(job, options);
  }
  if (!is_direct) {
    epilogue_.apply(in_place, out, sums.rows, sums.columns, scratch);
  } else if (pattern_.function != nullptr) {
    apply_in_place(pattern_.function->op, out.data(), out.stride(), sums.rows, sums.columns);
  }
}

RUSHLIGHT_END_ISA
