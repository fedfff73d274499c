#include "runtime/cpu/gemm/fixed_point_activation.h"

#include "runtime/cpu/elementwise/epilogue.h"

RUSHLIGHT_BEGIN_ISA

// Each activation is max(x, 0) - |x| p, where p is the tail of a distribution beyond |x|. With
// w = max(0, 1 - |x| / reach)^4, p is w times a cubic in w, which is a minimax fit for |x| p.
struct FixedPointActivation::Fit {
  ScalarOp op;
  float reach;
  int16_t cubic[4];  // In Q14, highest power first.
};

namespace {

constexpr FixedPointActivation::Fit kFits[] = {
    {ScalarOp::kSilu, 11.75F, {-8805, 13007, 3491, 482}},
    {ScalarOp::kGelu, 5.0625F, {6600, -20686, 22113, 185}},
    {ScalarOp::kGeluTanh, 5.0625F, {7289, -21751, 22598, 127}},
};

// In levels for each unit. The fits and their roundings are within 0.001, and with fewer levels an
// int16 would have too few steps within `reach`.
constexpr float kMostLevels = 1000, kFewestLevels = 0.25F;

}  // namespace

std::optional<FixedPointActivation> FixedPointActivation::match(
    ExpressionView terms, const ChainPlanes& planes, std::span<const TensorView* const> tensors,
    int64_t channels, float bound) {
  const std::optional<QuantParams> to_int8 =
      conversion_in(terms, terms.back(), ScalarOp::kQuantize);
  if (!to_int8) return std::nullopt;
  FixedPointActivation result;
  result.to_int8_ = *to_int8;
  const Term* term = &terms[terms.back().operands[0]];
  if (term->op == ScalarOp::kMul) {
    const Term& factor = terms[term->operands[1]];
    const std::optional<ChainInput> input = PostOpChain::input_of(terms, factor, planes);
    if (input && !input->from_int8 && (planes.per_column >> input->plane & 1) != 0) {
      result.channel_factors_ = tensors[input->plane]->as<float>();
    } else {
      result.to_int8_.factor *= constant_in(factor);
    }
    term = &terms[term->operands[0]];
  }
  result.fit_ = std::ranges::find(kFits, term->op, &Fit::op);
  if (result.fit_ == std::end(kFits) || term->dtype != DType::kF32 ||
      !is_sum(&terms[term->operands[0]]) ||
      !(bound * INT16_MAX < kLargestLevel * result.fit_->reach)) {
    return std::nullopt;
  }
  const bool varies = result.channel_factors_ != nullptr;
  bool is_precise = true;
  for (int64_t i = 0; i < (varies ? channels : 1); ++i) {
    const float levels = result.to_int8_.factor * (varies ? result.channel_factors_[i] : 1);
    is_precise &= levels >= kFewestLevels && levels <= kMostLevels;
  }
  return is_precise ? std::optional(result) : std::nullopt;
}

// A column's int16s span the least multiple of `reach` that has all 256 levels. Their unit is then
// nudged, so that the factor from it to levels is exact in Q15.
void FixedPointActivation::prepare(FixedPointStrip& strip, int64_t channel, int64_t columns,
                                   float* factors, float* bias) const {
  Vec stretch[4], to_levels[4];
  for_each_vector(columns, [&](int64_t i, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
    Vec levels = splat(to_int8_.factor);
    if (channel_factors_ != nullptr)
      levels = at_least(levels * lanes.read(channel_factors_ + channel + i), splat(kFewestLevels));
    const Vec in_reach = levels * splat(fit_->reach);
    const int64_t v = i / kLanes;
    stretch[v] = ceil(splat(256) / in_reach);
    to_levels[v] = round(in_reach * stretch[v]);
    const Vec units = levels * splat(0x1p15F) / to_levels[v];
    store(load(factors + i) * units, factors + i);
    store(load(bias + i) * units, bias + i);
  });
  const int vectors = static_cast<int>(ceil_div<int64_t>(columns, kLanes));
  const Vec one = splat(INT16_MAX);
  for (int i = 0; i < (vectors == 3 ? 6 : 2); ++i) {
    const int a = 2 * i % vectors, b = (2 * i + 1) % vectors;
    strip.lanes[i] = {to_shorts(floor(one / stretch[a]), floor(one / stretch[b])),
                      to_shorts(stretch[a], stretch[b]), to_shorts(to_levels[a], to_levels[b])};
  }
}

void FixedPointActivation::apply(const FixedPointStrip& strip, float* values, int64_t rows,
                                 int64_t columns, const Plane& out) const {
  const int64_t stride = round_up<int64_t>(columns, kLanes);
  const FixedPointLanes* const end = strip.lanes + (stride == 3 * kLanes ? 6 : 2);
  const Shorts zero_point = splat_shorts(static_cast<int16_t>(to_int8_.zero_point));
  Shorts cubic[4];
  RUSHLIGHT_UNROLL
  for (int i = 0; i < 4; ++i) cubic[i] = splat_shorts(fit_->cubic[i]);
  const auto next = [&](const FixedPointLanes* lanes) {
    return lanes + 2 == end ? strip.lanes : lanes + 2;
  };

  // Each step is taken for all the vectors of a round, since it waits for the one before.
  constexpr int kRound = kHasLaneMasks ? 6 : 4;
  const auto each = [](const auto& function) RUSHLIGHT_INLINE_LAMBDA {
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kRound; ++i) function(i);
  };
  // The int8s go straight to the output if each vector of them is evenly spaced there. Otherwise
  // they take the place of the floats, and are copied.
  const bool is_row_a_vector = stride == kVectorBytes;
  const bool is_direct = is_row_a_vector || (stride == columns && stride == out.row_stride);
  auto* to = static_cast<int8_t*>(is_direct ? out.data : values);
  const int64_t step = is_row_a_vector ? out.row_stride : kVectorBytes;
  const int64_t width = is_row_a_vector ? columns : kVectorBytes, count = rows * stride;
  const FixedPointLanes* first = strip.lanes;
  for (int64_t at = 0; at < count; at += 2 * kRound * kLanes) {
    const FixedPointLanes* lanes[kRound];
    Shorts x[kRound], w[kRound], p[kRound];
    each([&](int i) RUSHLIGHT_INLINE_LAMBDA {
      lanes[i] = first + i % 2;
      if (i % 2 == 1) first = next(first);
      const float* from = values + at + 2 * i * kLanes;
      x[i] = to_shorts(load(from), load(from + kLanes));
      w[i] = excess(lanes[i]->reach, magnitude(x[i])) * lanes[i]->stretch;
    });
    RUSHLIGHT_UNROLL
    for (int n = 0; n < 2; ++n)
      each([&](int i) RUSHLIGHT_INLINE_LAMBDA { w[i] = settled(times_q15(w[i], w[i])); });
    each([&](int i) RUSHLIGHT_INLINE_LAMBDA { p[i] = settled(times_q15(w[i], cubic[0])); });
    RUSHLIGHT_UNROLL
    for (int n = 1; n < 4; ++n)
      each([&](int i)
               RUSHLIGHT_INLINE_LAMBDA { p[i] = settled(times_q15(w[i], p[i] + cubic[n])); });
    each([&](int i) RUSHLIGHT_INLINE_LAMBDA {
      x[i] = settled(positive_part(x[i]) - times_q15(magnitude(x[i]), p[i] + p[i]));
    });
    each([&](int i) RUSHLIGHT_INLINE_LAMBDA {
      x[i] = times_q15(x[i], lanes[i]->to_levels) + zero_point;
      const int64_t left = count - at - i / 2 * kVectorBytes;
      if (i % 2 == 0 || left <= 0) return;
      store_first_bytes(to_bytes(x[i - 1], x[i]), std::min(width, left), to);
      to += step;
    });
  }
  if (is_direct) return;
  to = static_cast<int8_t*>(out.data);
  for (int64_t row = 0, row_stride = out.row_stride; row < rows; ++row, to += row_stride)
    store_first_bytes(load_ints(reinterpret_cast<int8_t*>(values) + row * stride), columns, to);
}

RUSHLIGHT_END_ISA
