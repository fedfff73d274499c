#include "compiler/quantize/weights.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/half.h"
#include "compiler/ir/nibbles.h"
#include "compiler/ir/rows.h"
#include "compiler/quantize/rounding.h"
#include "format/panels.h"

namespace rushlight {
namespace {

// How a weight's rows are cut into groups.
struct Groups {
  int64_t width;
  int64_t size;

  int64_t count() const { return ceil_div(width, size); }
  std::span<const float> at(const void* row, int64_t group) const {
    return {static_cast<const float*>(row) + group * size,
            static_cast<size_t>(std::min(size, width - group * size))};
  }
};

std::span<float> floats_in(const SharedTensor& dense) {
  return {dense.view.as<float>(), static_cast<size_t>(dense.view.element_count())};
}

SharedTensor measure_groups(const Constant& weight, const Groups& groups,
                            float (*measure)(std::span<const float>)) {
  SharedTensor results =
      allocate_tensor(DType::kF32, std::array{weight.shape()[0], groups.count()});
  float* next = results.view.as<float>();
  for_each_row(weight, [&](int64_t, const void* row) {
    for (int64_t group = 0; group < groups.count(); ++group)
      *next++ = measure(groups.at(row, group));
  });
  return results;
}

// Calls `visit(first row, its integers)` for blocks of rows, so that few are ever held in floats.
void round_with(const ErrorFeedback& feedback, const Constant& weight, const WeightGrid& grid,
                const std::function<void(int64_t first, std::span<const int8_t>)>& visit) {
  constexpr int64_t kRowsAtOnce = 2048;
  const int64_t rows = weight.shape()[0];
  const int64_t step = feedback.groups() == 1 && weight.streams() ? kRowsAtOnce : rows;
  std::vector<int8_t> integers;
  for (int64_t first = 0; first < rows; first += step) {
    const SharedTensor block = to_row_major(weight.read_rows(first, std::min(first + step, rows)));
    WeightGrid own = grid;
    own.scales = grid.scales.subspan(first * std::ssize(grid.scales) / rows);
    integers.resize(block.view.element_count());
    feedback.round(floats_in(block), own, integers.data());
    visit(first, integers);
  }
}

ConstantPtr bytes_with(const ErrorFeedback& feedback, const Constant& weight,
                       const WeightGrid& grid) {
  SharedTensor integers = allocate_tensor(DType::kI8, weight.shape());
  round_with(feedback, weight, grid, [&](int64_t first, std::span<const int8_t> block) {
    std::ranges::copy(block, integers.view.as<int8_t>() + first * row_width(weight));
  });
  return stored_constant(std::move(integers));
}

// They are held two to a byte.
ConstantPtr nibbles_with(const ErrorFeedback& feedback, const Constant& weight, int64_t group_size,
                         std::span<const float> scales) {
  const int64_t width = row_width(weight), pairs = ceil_div(width, 2);
  const SharedTensor packed = allocate_tensor(DType::kU8, std::array{weight.shape()[0], pairs});
  const auto pack = [&](int64_t first, std::span<const int8_t> block) {
    uint8_t* to = packed.view.as<uint8_t>() + first * pairs;
    for (; !block.empty(); block = block.subspan(width)) {
      for (int64_t k = 0; k < width; k += 2)
        *to++ = (block[k] + kNibbleBias) | (block[std::min(k + 1, width - 1)] + kNibbleBias) << 4;
    }
  };
  round_with(feedback, weight, {-8, 7, group_size, scales}, pack);
  return map_rows(stored_constant(packed), DType::kI8, weight.shape(),
                  [width](int64_t, const void* from, void* to) {
                    for (int64_t k = 0; k < width; ++k) {
                      const int pair = static_cast<const uint8_t*>(from)[k / 2];
                      static_cast<int8_t*>(to)[k] =
                          static_cast<int8_t>((pair >> (k % 2 * 4) & 0xF) - kNibbleBias);
                    }
                  });
}

// From -8 to 7. `scale_of(row, group)` is kept for as long as the result.
ConstantPtr to_nibbles(const ConstantPtr& weight, const Groups& groups, const auto& scale_of,
                       const ErrorFeedback* feedback) {
  if (feedback != nullptr) {
    std::vector<float> scales(weight->shape()[0] * groups.count());
    for (int64_t i = 0; i < std::ssize(scales); ++i)
      scales[i] = scale_of(i / groups.count(), i % groups.count());
    return nibbles_with(*feedback, *weight, groups.size, scales);
  }
  return map_rows(weight, DType::kI8, weight->shape(),
                  [=](int64_t row, const void* from, void* to) {
                    for (int64_t group = 0; group < groups.count(); ++group) {
                      round_to_integers(groups.at(from, group), scale_of(row, group), -8, 7,
                                        static_cast<int8_t*>(to) + group * groups.size);
                    }
                  });
}

QuantizedWeight to_8_bits(const ConstantPtr& weight, bool per_channel,
                          const ErrorFeedback* feedback) {
  const Groups rows = {row_width(*weight), row_width(*weight)};
  const SharedTensor scales = measure_groups(*weight, rows, largest_magnitude);
  const float overall = largest_magnitude(floats_in(scales));
  for (float& scale : floats_in(scales)) scale = (per_channel ? scale : overall) / INT8_MAX;
  if (feedback != nullptr) {
    const WeightGrid grid = {-INT8_MAX, INT8_MAX, rows.size, floats_in(scales)};
    return {bytes_with(*feedback, *weight, grid), stored_constant(scales), rows.size};
  }
  const int64_t taps = rows.width / weight->shape()[1];
  const auto round_row = [=](int64_t row, const void* from, void* to) {
    const float scale = scales.view.as<float>()[row];
    round_to_integers(rows.at(from, 0), scale, -INT8_MAX, INT8_MAX, static_cast<int8_t*>(to));
    balance_errors(rows.at(from, 0), scale, taps, static_cast<int8_t*>(to));
  };
  return {map_rows(weight, DType::kI8, weight->shape(), round_row), stored_constant(scales),
          rows.size};
}

template <uint16_t (*kNarrow)(float)>
ConstantPtr narrowed(const ConstantPtr& source, DType dtype) {
  return map_rows(source, dtype, source->shape(),
                  [width = row_width(*source)](int64_t, const void* from, void* to) {
                    const auto* row = static_cast<const float*>(from);
                    std::transform(row, row + width, static_cast<uint16_t*>(to), kNarrow);
                  });
}

// Whether float16 keeps at least five bits of the largest scale in each row.
bool suits_float16(const SharedTensor& scales) {
  const auto width = static_cast<size_t>(scales.view.sizes[1]);
  for (std::span<float> rest = floats_in(scales); !rest.empty(); rest = rest.subspan(width)) {
    const float largest = largest_magnitude(rest.first(width));
    if (largest != 0 && (largest < 0x1p-19F || largest >= 0x1p15F)) return false;
  }
  return true;
}

float bfloat16_4_bit_scale(std::span<const float> values) {
  return bf16_to_float(float_to_bf16(best_4_bit_scale<false>(values)));
}

QuantizedWeight to_4_bits(const ConstantPtr& weight, int64_t group_size, bool has_bfloat16_scales,
                          const ErrorFeedback* feedback) {
  const Groups groups = {row_width(*weight), group_size};
  SharedTensor scales = measure_groups(
      *weight, groups, has_bfloat16_scales ? bfloat16_4_bit_scale : best_4_bit_scale<true>);
  if (!has_bfloat16_scales && suits_float16(scales))
    scales = narrowed<float_to_f16>(stored_constant(scales), DType::kF16)->read();
  const auto scale_of = [=](int64_t row, int64_t group) {
    return static_cast<float>(load(scales.view, row * groups.count() + group).real());
  };
  return {as_nibbles(to_nibbles(weight, groups, scale_of, feedback)), stored_constant(scales),
          group_size};
}

// An int8 weight with a scale for each row, which kScaledNibblePanels can hold.
QuantizedWeight to_scaled_nibbles(const ConstantPtr& weight, const ErrorFeedback* feedback) {
  const Groups groups = {row_width(*weight), kScaledGroup};
  const int64_t rows = weight->shape()[0];
  const SharedTensor scales = allocate_tensor(DType::kF32, std::array<int64_t, 2>{rows, 1});
  const SharedTensor multipliers = allocate_tensor(DType::kI8, std::array{rows, groups.count()});
  for_each_row(*weight, [&](int64_t row, const void* values) {
    scales.view.as<float>()[row] =
        best_multipliers({static_cast<const float*>(values), static_cast<size_t>(groups.width)},
                         multipliers.view.as<int8_t>() + row * groups.count());
  });
  const auto scale_of = [=](int64_t row, int64_t group) {
    return scales.view.as<float>()[row] *
           static_cast<float>(multipliers.view.as<int8_t>()[row * groups.count() + group]);
  };
  return {
      product_of({to_nibbles(weight, groups, scale_of, feedback), stored_constant(multipliers)}),
      stored_constant(scales), groups.width};
}

}  // namespace

WeightStore::Forms& WeightStore::forms_of(const ConstantPtr& given) {
  const ConstantPtr weight = in_float32(given);
  const uint64_t hash = hash_of(*weight);
  for (auto [entry, end] = forms_.equal_range(hash); entry != end; ++entry) {
    if (same_constant(*entry->second.source, *weight)) return entry->second;
  }
  return forms_.emplace(hash, Forms{weight})->second;
}

const QuantizedWeight& WeightStore::quantized(const ConstantPtr& weight, Scheme scheme) {
  Forms& forms = forms_of(weight);
  const ErrorFeedback* feedback = forms.feedback.get();
  if (!is_4_bit(scheme)) {
    const bool per_channel =
        settings_.per_channel && (settings_.per_channel_linears || weight->shape().size() > 2);
    if (!forms.bytes) forms.bytes = to_8_bits(in_float32(weight), per_channel, feedback);
    return *forms.bytes;
  }
  // Only our own kernels for int8 activations multiply by integer scales.
  if (scheme == Scheme::kInt4 && settings_.group_size == kScaledGroup && !settings_.storage) {
    if (!forms.scaled_nibbles)
      forms.scaled_nibbles = to_scaled_nibbles(in_float32(weight), feedback);
    return *forms.scaled_nibbles;
  }
  if (!forms.nibbles) {
    forms.nibbles = to_4_bits(in_float32(weight), settings_.group_size,
                              settings_.has_bfloat16_scales, feedback);
  }
  return *forms.nibbles;
}

ConstantPtr in_float16(const ConstantPtr& weight) {
  return narrowed<float_to_f16>(weight, DType::kF16);
}

ConstantPtr WeightStore::halved(const ConstantPtr& weight, Scheme scheme) {
  ConstantPtr& form = forms_of(weight).halves[scheme == Scheme::kFloat16];
  if (form == nullptr) {
    form = scheme == Scheme::kFloat16 ? in_float16(in_float32(weight))
                                      : narrowed<float_to_bf16>(in_float32(weight), DType::kBF16);
  }
  return form;
}

}  // namespace rushlight
