#include "runtime/cpu/gemm/requantize.h"

#include <algorithm>

#include "runtime/cpu/elementwise/term_loops.h"

RUSHLIGHT_BEGIN_ISA

float largest_of(const float* values, int64_t count) {
  Vec largest = zeros();
  for_each_vector(count, [&](int64_t i, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
    const Vec size = abs(lanes.read(values + i));
    largest = select(size > largest, size, largest);
  });
  return max_of_lanes(largest);
}

Requantizer::Requantizer(const Op::Layer& op, ScratchLayout& layout)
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
  chain_ = PostOpChain(terms, terms.back(), planes);
  if (is_sum(chain_.source())) {
    bound_chain(planes.per_column);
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
  values_ = layout.add<float>(kRowsOfSums * kIntegerStrip);
}

void Requantizer::bound_chain(uint32_t per_column) {
  const int64_t channels = op_.weight.sizes[0];
  // Reading every channel's parameters here repays itself only over many rows.
  constexpr int64_t kMinRowsToBound = 32;
  bool has_one_scale = true;
  for (int dim = 0; dim < op_.x_scale.rank; ++dim)
    has_one_scale &= op_.x_scale.strides[dim] == 0 || op_.x_scale.sizes[dim] == 1;
  if (!chain_.gives_int8() || op_.out.element_count() < kMinRowsToBound * channels ||
      !has_one_scale || op_.scales.sizes[1] != 1 || op_.scales.dtype != DType::kF32) {
    return;
  }
  const std::span tensors = epilogue_.tensors();
  float largest[kMaxNestTensors];
  for (size_t i = 0; i < tensors.size(); ++i) {
    const bool is_known = (per_column >> i & 1) != 0 && tensors[i]->dtype == DType::kF32;
    largest[i] = is_known ? largest_of(tensors[i]->as<float>(), channels) : INFINITY;
  }
  chain_.assume(
      0x1p31F * std::abs(*op_.x_scale.as<float>()) * largest_of(op_.scales.as<float>(), channels) +
          largest_of(op_.bias.as<float>(), channels),
      largest);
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
    for (const TensorView* next : {&op_.weight_sums, &op_.bias, &op_.scales})
      prefetch(reinterpret_cast<uintptr_t>(next->data) + (at + kIntegerStrip) * sizeof(float));
    const Ints sums = as_ints(lanes.read(op_.weight_sums.as<float>() + at));
    const Vec scales = strip.sums_floats ? splat(1)
                       : op_.scales.dtype == DType::kF16
                           ? read_floats(lanes, op_.scales.as<uint16_t>() + at)
                           : read_floats(lanes, op_.scales.as<float>() + at);
    store_ints(sums, strip.weight_sums + i);
    store_ints(-zero_point * sums, strip.offsets + i);
    store(scale * scales, strip.factors + i);
    store(lanes.read(op_.bias.as<float>() + at), strip.bias + i);
  });
}

// A few rows at a time, so that the floats are still cached when the rest of the epilogue runs.
void Requantizer::write_in_steps(const StripParams& strip, AccBlock block, OutputBlock out,
                                 Scratch& scratch) const {
  for (int64_t left = block.rows;; left -= block.rows) {
    block.rows = std::min(left, kRowsOfSums);
    if (function_ != nullptr) {
      requantize_in_tiles(strip, block, chain_, out.planes);
      apply_in_place(function_->op, out.data(), out.stride(), block.rows, strip.columns);
    } else {
      const int64_t stride = round_up<int64_t>(strip.columns, kLanes);
      const Plane values = {values_.in(scratch), stride, 1};
      requantize_in_tiles(strip, block, chain_, &values);
      epilogue_.apply(values, out, block.rows, strip.columns, scratch);
    }
    if (left == block.rows) return;
    block.first += block.rows;
    if (block.sums != nullptr) block.sums += block.rows * block.stride;
    epilogue_.advance(out, block.rows);
  }
}

RUSHLIGHT_END_ISA
