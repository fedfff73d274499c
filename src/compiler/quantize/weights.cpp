#include "compiler/quantize/weights.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/half.h"
#include "compiler/ir/nibbles.h"
#include "compiler/ir/rows.h"
#include "compiler/quantize/rounding.h"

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

ConstantPtr rounded_with(const ErrorFeedback& feedback, const Constant& weight,
                         const WeightGrid& grid) {
  SharedTensor integers = allocate_tensor(DType::kI8, weight.shape());
  feedback.round(floats_in(to_row_major(weight.read())), grid, integers.view.as<int8_t>());
  return stored_constant(std::move(integers));
}

QuantizedWeight to_8_bits(const ConstantPtr& weight, bool per_channel,
                          const ErrorFeedback* feedback) {
  const Groups rows = {row_width(*weight), row_width(*weight)};
  const SharedTensor scales = measure_groups(*weight, rows, largest_magnitude);
  const float overall = largest_magnitude(floats_in(scales));
  for (float& scale : floats_in(scales)) scale = (per_channel ? scale : overall) / INT8_MAX;
  if (feedback != nullptr) {
    const WeightGrid grid = {-INT8_MAX, INT8_MAX, rows.size, floats_in(scales)};
    return {rounded_with(*feedback, *weight, grid), stored_constant(scales), rows.size};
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
  if (feedback != nullptr) {
    const std::vector<float> widened = elements_of<float>(*in_float32(stored_constant(scales)));
    return {as_nibbles(rounded_with(*feedback, *weight, {-8, 7, group_size, widened})),
            stored_constant(scales), group_size};
  }
  const auto round_row = [=](int64_t row, const void* from, void* to) {
    for (int64_t group = 0; group < groups.count(); ++group) {
      const double scale = load(scales.view, row * groups.count() + group).real();
      round_to_integers(groups.at(from, group), static_cast<float>(scale), -8, 7,
                        static_cast<int8_t*>(to) + group * groups.size);
    }
  };
  return {as_nibbles(map_rows(weight, DType::kI8, weight->shape(), round_row)),
          stored_constant(scales), group_size};
}

}  // namespace

WeightStore::WeightStore(const QuantizerConfig& settings, const WeightFeedback& feedback)
    : settings_(settings) {
  for (const auto& [weight, each] : feedback) forms_of(weight).feedback = each;
}

WeightStore::Forms& WeightStore::forms_of(const ConstantPtr& weight) {
  const uint64_t hash = hash_of(*weight);
  for (auto [entry, end] = forms_.equal_range(hash); entry != end; ++entry) {
    if (same_constant(*entry->second.source, *weight)) return entry->second;
  }
  return forms_.emplace(hash, Forms{weight})->second;
}

const QuantizedWeight& WeightStore::quantized(const ConstantPtr& weight, Scheme scheme) {
  Forms& forms = forms_of(weight);
  std::optional<QuantizedWeight>& form = forms.integers[is_4_bit(scheme)];
  if (!form) {
    const bool per_channel =
        settings_.per_channel && (settings_.per_channel_linears || weight->shape().size() > 2);
    form = is_4_bit(scheme) ? to_4_bits(in_float32(weight), settings_.group_size,
                                        settings_.has_bfloat16_scales, forms.feedback.get())
                            : to_8_bits(in_float32(weight), per_channel, forms.feedback.get());
  }
  return *form;
}

ConstantPtr WeightStore::halved(const ConstantPtr& weight, Scheme scheme) {
  ConstantPtr& form = forms_of(weight).halves[scheme == Scheme::kFloat16];
  if (form == nullptr) {
    form = scheme == Scheme::kFloat16 ? narrowed<float_to_f16>(in_float32(weight), DType::kF16)
                                      : narrowed<float_to_bf16>(in_float32(weight), DType::kBF16);
  }
  return form;
}

}  // namespace rushlight
