#include "runtime/cpu/gemm/requantize.h"

#include <algorithm>

#include "runtime/cpu/elementwise/gelu_table.h"
#include "runtime/cpu/elementwise/term_loops.h"

RUSHLIGHT_BEGIN_ISA

float largest_of(const float* values, int64_t count) {
  Vec largest = zeros(), poison = zeros();
  for_each_vector(count, [&](int64_t i, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
    const Vec size = abs(lanes.read(values + i));
    largest = select(size > largest, size, largest);
    poison = poison + size * zeros();
  });
  return max_of_lanes(largest) + sum_of_lanes(poison);
}

[[gnu::cold]] Requantizer::Requantizer(const Op::Layer& op, ScratchLayout& layout)
    : op_(op),
      epilogue_(op, layout),
      sums_(layout.add<int32_t>((kRowsOfSums + 2 * kMaxIntegerTileRows + 1) * kIntegerStrip)) {
  const ExpressionView terms = op.epilogue.terms;
  if (terms.empty()) return;
  ChainPlanes planes = {0};
  for (size_t input = 1; input < epilogue_.tensors().size(); ++input) {
    planes.dense |= uint32_t{epilogue_.is_dense(static_cast<int64_t>(input))} << input;
    planes.per_column |= uint32_t{epilogue_.is_per_channel(static_cast<int64_t>(input))} << input;
  }
  const std::optional<float> bound = bound_of_sums();
  if (bound) {
    activation_ =
        FixedPointActivation::match(terms, planes, epilogue_.tensors(), op.weight.sizes[0], *bound);
  }
  chain_ = PostOpChain(terms, terms.back(), planes);
  if (!activation_ && is_sum(chain_.source())) {
    if (bound) bound_chain(*bound, planes.per_column);
    return;
  }
  is_all_chain_ = false;
  if (is_unary_function(terms.back())) {
    chain_ = PostOpChain(terms, terms[terms.back().operands[0]], planes);
    if (is_sum(chain_.source()) && !chain_.gives_int8()) {
      function_ = &terms.back();
      return;
    }
  }
  chain_ = PostOpChain();
  // FixedPointActivation reads on past the last row.
  values_ = layout.add<float>((kRowsOfSums + 3) * kIntegerStrip);
}

// Only for results in int8, whose conversion a bound makes cheaper.
[[gnu::cold]] std::optional<float> Requantizer::bound_of_sums() const {
  const int64_t channels = op_.weight.sizes[0];
  // Reading every channel's parameters here repays itself only over many rows.
  constexpr int64_t kMinRowsToBound = 32;
  bool has_one_scale = true;
  for (int dim = 0; dim < op_.x_scale.rank; ++dim)
    has_one_scale &= op_.x_scale.strides[dim] == 0 || op_.x_scale.sizes[dim] == 1;
  if (op_.out.dtype != DType::kI8 || op_.out.element_count() < kMinRowsToBound * channels ||
      !has_one_scale || op_.scales.sizes[1] != 1 || op_.scales.dtype != DType::kF32) {
    return std::nullopt;
  }
  const auto depth = static_cast<float>(op_.weight.element_count()) / static_cast<float>(channels);
  return depth * 255 * 128 * std::abs(*op_.x_scale.as<float>()) *
             largest_of(op_.scales.as<float>(), channels) +
         largest_of(op_.bias.as<float>(), channels);
}

void Requantizer::bound_chain(float bound, uint32_t per_column) {
  const std::span tensors = epilogue_.tensors();
  float largest[kMaxNestTensors];
  for (size_t i = 0; i < tensors.size(); ++i) {
    const bool is_known = (per_column >> i & 1) != 0 && tensors[i]->dtype == DType::kF32;
    largest[i] = is_known ? largest_of(tensors[i]->as<float>(), op_.weight.sizes[0]) : INFINITY;
  }
  chain_.assume(bound, largest);
}

void Requantizer::prepare(StripParams& strip, int64_t channel, int64_t columns,
                          const InputParams& x) const {
  strip.x = x.varies_by_row ? x : InputParams();
  strip.sums_floats = op_.scales.sizes[1] != 1;
  strip.channel = channel;
  strip.columns = columns;
  const Vec scale = splat(x.varies_by_row ? 1 : *x.scales);
  const Ints zero_point = to_ints(splat(x.varies_by_row ? 0 : *x.zero_points));
  for_each_vector(columns, [&](int64_t i, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
    const int64_t at = channel + i;
    // With one row, a strip is too quick to hide a wait for memory.
    for (const TensorView* next : {&op_.weight_sums, &op_.bias})
      prefetch(reinterpret_cast<uintptr_t>(next->data) + (at + kIntegerStrip) * sizeof(float));
    const Ints sums = as_ints(lanes.read(op_.weight_sums.as<float>() + at));
    const Vec scales = strip.sums_floats ? splat(1) : scales_from(lanes, at);
    store_ints(sums, strip.weight_sums + i);
    store_ints(-zero_point * sums, strip.offsets + i);
    store(scale * scales, strip.factors + i);
    store(lanes.read(op_.bias.as<float>() + at), strip.bias + i);
  });
  if (activation_)
    activation_->prepare(strip.fixed_point, channel, columns, strip.factors, strip.bias);
}

void Requantizer::start_wide(int64_t channel, int64_t columns, int32_t* sums, int64_t rows) const {
  for (int64_t i = 0; i < columns; i += kPanelWidth) {
    for (const TensorView* next : {&op_.weight_sums, &op_.bias, &op_.scales})
      prefetch(reinterpret_cast<uintptr_t>(next->data) + (channel + i) * size_of(next->dtype));
    // Another core may have read the results that these replace.
    prefetch_to_write(reinterpret_cast<uintptr_t>(op_.out.data) + (channel + i) * sizeof(float));
    for (int64_t row = 0; row < rows; ++row)
      std::fill_n(sums + row * kStreamedRow + i, kPanelWidth, 0);
  }
}

void Requantizer::write_wide(int64_t channel, int64_t columns, int32_t* sums, Range rows,
                             const InputParams& x, const OutputBlock& out, Scratch& scratch) const {
  // Only `write` gives the same levels as on other instruction sets.
  if (op_.out.dtype == DType::kI8) {
    StripParams strip;
    prepare(strip, channel, columns, x);
    return write(strip, {rows.begin, rows.size(), nullptr, sums, kStreamedRow}, out, scratch);
  }
  const bool is_plain = op_.epilogue.terms.empty();
  float* const values = is_plain ? out.data() : reinterpret_cast<float*>(sums);
  const int64_t stride = is_plain ? out.stride() : kStreamedRow;
  const float* weight_sums = op_.weight_sums.as<float>() + channel;
  const float* bias = op_.bias.as<float>() + channel;
  for (int64_t row = 0; row < rows.size(); ++row, sums += kStreamedRow) {
    const int64_t own = x.varies_by_row ? rows.begin + row : 0;
    const Vec scale = splat(x.scales[own]);
    const Ints zero_point = to_ints(splat(x.zero_points[own]));
    float* to = values + row * stride;
    for_each_vector(columns, [&](int64_t i, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
      const Vec sum =
          to_floats(load_ints(sums + i) - zero_point * as_ints(lanes.read(weight_sums + i)));
      lanes.write(sum * (scale * scales_from(lanes, channel + i)) + lanes.read(bias + i), to + i);
    });
  }
  if (!is_plain) epilogue_.apply({values, stride, 1}, out, rows.size(), columns, scratch);
}

void Requantizer::write_activated(const StripParams& strip, const AccBlock& block, const Plane& out,
                                  const Scratch& scratch) const {
  const Plane values = {values_.in(scratch), round_up<int64_t>(strip.columns, kLanes), 1};
  for (int64_t row = 0; row < block.rows; row += kRowsOfSums) {
    const AccBlock part = block.part(row, kRowsOfSums);
    requantize_in_tiles(strip, part, chain_, &values);
    activation_->apply(strip.fixed_point, values_.in(scratch), part.rows, strip.columns,
                       {static_cast<int8_t*>(out.data) + row * out.row_stride, out.row_stride, 1});
  }
}

// A few rows at a time, so that the floats are still cached when the rest of the epilogue runs.
void Requantizer::write_in_steps(const StripParams& strip, const AccBlock& block, OutputBlock out,
                                 Scratch& scratch) const {
  for (int64_t row = 0; row < block.rows; row += kRowsOfSums) {
    const AccBlock part = block.part(row, kRowsOfSums);
    if (row > 0) epilogue_.advance(out, kRowsOfSums);
    if (function_ != nullptr) {
      requantize_in_tiles(strip, part, chain_, out.planes);
#ifdef RUSHLIGHT_ISA_AVX512
      if (function_->op == ScalarOp::kGelu) {
        apply_gelu_by_table(out.data(), out.stride(), part.rows, strip.columns);
        continue;
      }
#endif
      apply_in_place(function_->op, out.data(), out.stride(), part.rows, strip.columns);
    } else {
      const Plane values = {values_.in(scratch), round_up<int64_t>(strip.columns, kLanes), 1};
      requantize_in_tiles(strip, part, chain_, &values);
      epilogue_.apply(values, out, part.rows, strip.columns, scratch);
    }
  }
}

RUSHLIGHT_END_ISA
