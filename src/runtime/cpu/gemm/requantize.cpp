#include "runtime/cpu/gemm/requantize.h"

#include <algorithm>
#include <type_traits>

#include "format/quantization.h"
#include "runtime/cpu/elementwise/term_loops.h"
#include "runtime/cpu/simd/integers.h"
#include "runtime/cpu/simd/quantize.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Beyond this many steps, every zero point gives the same.
constexpr float kReach = 256;
// The vectors of a row that are packed to int8 together. Where a panel is one, that is several.
constexpr int kWideVectors = kVectorsPerPanel == 1 ? 4 : kVectorsPerPanel;

// Rounds, adds the zero point and saturates. That takes fewer steps in integers than in floats.
// The values are within kReach, or NaNs, which x86 converts to the least int32.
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
  const __m256i steps = _mm256_adds_epi16(
      _mm256_packs_epi32(_mm256_cvtps_epi32(v[0].raw), _mm256_cvtps_epi32(v[1].raw)),
      _mm256_set1_epi16(zero_point));
  const __m128i bytes =
      _mm_packs_epi16(_mm256_castsi256_si128(steps), _mm256_extracti128_si256(steps, 1));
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
struct Steps {
  bool varies_by_row = false;
  bool adds_floats = false;
  bool adds_int8 = false;
  Activation activation = Activation::kNone;
  bool gives_int8 = true;

  bool operator==(const Steps&) const = default;
};

struct Job {
  const Op::Layer& op;
  const DirectForm& form;
  const SumBlock& sums;
  Plane residual;
  Plane out;
  float least;
  float most;
};

// Each channel's scale, for a panel's width of them that need not start at a panel's edge.
RUSHLIGHT_INLINE Vec read_scales(const TensorView& scales, int64_t channel, const auto& lanes) {
  return scales.dtype == DType::kF16 ? read_floats(lanes, scales.as<uint16_t>() + channel)
                                     : read_floats(lanes, scales.as<float>() + channel);
}

// Up to kVectors of columns, which fill those unless Lanes is FirstLanes.
template <bool kHasIntegers, int kVectors, class Lanes>
RUSHLIGHT_INLINE void write_columns(const Job& job, int64_t column, const Steps steps) {
  const SumBlock sums = job.sums;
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
        sums.kind == SumKind::kScaledFloats ? splat(1) : read_scales(job.op.scales, channel, lanes);
    weight_sums[v] = lanes.read(job.op.weight_sums.as<float>() + channel);
    if (sums.kind == SumKind::kWholeFloats) weight_sums[v] = to_floats(as_ints(weight_sums[v]));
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

  const Vec low = splat(job.form.finish.low);
  const Vec high = splat(job.form.finish.high);
  const Conversion from_int8 = job.form.from_int8.value_or(Conversion());
  const Conversion to_int8 = job.form.to_int8.value_or(Conversion());
  const auto zero_point = static_cast<int16_t>(to_int8.zero_point);
  const Vec least = splat(job.least), most = splat(job.most);
  const Plane residual = job.residual;
  const Plane out = job.out;
  for (int64_t row = 0; row < sums.rows; ++row) {
    if (steps.varies_by_row) use_row(row);
    const float* from = static_cast<float*>(sums.data) + row * sums.stride + column;
    const int64_t beside = row * residual.row_stride + column;
    const int64_t at = row * out.row_stride + column;
    // The next block of sums is for the rows after these, which then have arrived.
    if (steps.gives_int8)
      prefetch(reinterpret_cast<uintptr_t>(out.data) + at + sums.rows * out.row_stride);
    if (steps.adds_int8)
      prefetch(reinterpret_cast<uintptr_t>(residual.data) + beside +
               sums.rows * residual.row_stride);
    Row values;
    for_each_part([&](int v, const Lanes& lanes) RUSHLIGHT_INLINE_LAMBDA {
      const Ints sum = load_ints(from + v * kLanes);
      Vec value = kHasIntegers ? to_floats(sum - as_ints(excess[v])) : as_floats(sum) - excess[v];
      value = value * factors[v] + bias[v];
      if (steps.adds_floats) {
        value = value + lanes.read(static_cast<float*>(residual.data) + beside + v * kLanes);
      } else if (steps.adds_int8) {
        const Vec q = read_int8(lanes, static_cast<int8_t*>(residual.data) + beside + v * kLanes);
        value = value + from_steps(q, splat(from_int8.factor), splat(from_int8.zero_point));
      }
      if (steps.activation == Activation::kClamp) value = clamp(value, low, high);
      if (steps.activation == Activation::kHardswish) value = hardswish(value);
      values[v] = clamp(value * splat(to_int8.factor), least, most);
      if (!steps.gives_int8) lanes.write(value, static_cast<float*>(out.data) + at + v * kLanes);
    });
    if (!steps.gives_int8) continue;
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
void write_panels(const Job& job, const Steps steps) {
  // Nearly all layers of a convolutional network are one of these.
  constexpr Steps kPlain;
  constexpr Steps kResidual = {.adds_int8 = true};
  const int64_t columns = job.sums.columns;
  const auto write_all = [&](const Steps chosen) RUSHLIGHT_INLINE_LAMBDA {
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
  if (steps == kPlain) {
    write_all(kPlain);
  } else if (kHasIntegers && steps == kResidual) {
    write_all(kResidual);
  } else {
    write_all(steps);
  }
  if (const int64_t rest = columns % kPanelWidth; !kHasLaneMasks && rest > 0)
    write_columns<kHasIntegers, kVectorsPerPanel, FirstLanes>(job, columns - rest, steps);
}

}  // namespace

Rescaler::Rescaler(const Op::Layer& op, ScratchLayout& layout)
    : op_(op), epilogue_(op, layout), form_(epilogue_.direct_form().value_or(DirectForm())) {
  least_ = -kReach;
  most_ = kReach;
  // Scaling keeps the order, so a clamp can wait and be one with that to the reach.
  if (form_.to_int8 && form_.to_int8->factor > 0 && form_.finish.activation == Activation::kClamp) {
    least_ = std::clamp(form_.finish.low * form_.to_int8->factor, -kReach, kReach);
    most_ = std::clamp(form_.finish.high * form_.to_int8->factor, -kReach, kReach);
    form_.finish = {};
  }
}

void Rescaler::write(const SumBlock& sums, const OutputBlock& out, Scratch& scratch) const {
  const bool is_direct = epilogue_.direct_form().has_value();
  const Plane in_place = {sums.data, sums.stride, 1};
  const Job job = {
      op_,    form_, sums, out.planes[form_.residual], is_direct ? out.planes[0] : in_place,
      least_, most_};
  const Steps steps = {sums.varies_by_row, form_.residual != 0 && !form_.from_int8,
                       form_.from_int8.has_value(), form_.finish.activation,
                       form_.to_int8.has_value()};
  if (sums.kind == SumKind::kIntegers) {
    write_panels<true>(job, steps);
  } else {
    write_panels<false>(job, steps);
  }
  if (!is_direct) {
    epilogue_.apply(in_place, out, sums.rows, sums.columns, scratch);
  } else if (form_.function != nullptr) {
    apply_in_place(form_.function->op, out.data(), out.stride(), sums.rows, sums.columns);
  }
}

RUSHLIGHT_END_ISA
