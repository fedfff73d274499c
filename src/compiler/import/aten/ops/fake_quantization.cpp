// The ops that quantization-aware training leaves in a model. They round floats to the values that
// a quantized tensor could hold.
#include <algorithm>
#include <cmath>

#include "compiler/import/aten/call.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/reductions.h"

namespace rushlight::aten {
namespace {

// The levels that a tensor is rounded to. The scale and the zero point are float32.
struct Levels {
  Value scale;
  Value zero_point;
  /// The dimension that they run along, or none if the whole tensor shares them.
  std::optional<int> axis;
  /// Whether the zero point is sure to be a whole number between the limits.
  bool has_exact_zero = false;
  /// Whether the zero point is added before rounding.
  bool has_float_zero = false;
};

Range level_limits(const Call& call) {
  return {call.integer("quant_min"), call.integer("quant_max")};
}

// A NaN gives the lowest level.
Value within(Value level, const Range& limits) {
  return where(le(limits.min, level), minimum(level, limits.max), limits.min);
}

// The rounded tensor, and where it was not clamped.
Values fake_quantize(const Call& call, const Levels& levels) {
  const Value x = widened(call.self());
  const Range limits = level_limits(call);
  const auto lined_up = [&](Value v) {
    if (!levels.axis) return reshape(v, {});
    return along(reshape(v, {x.size(*levels.axis)}), *levels.axis, x.rank());
  };
  const Value scale = lined_up(levels.scale);
  const Value zero = cast(lined_up(levels.zero_point), x.dtype());
  const Value steps = x * cast(1 / scale, x.dtype());
  const Value level = levels.has_float_zero ? apply(ScalarOp::kRound, {steps + zero})
                                            : apply(ScalarOp::kRound, {steps}) + zero;

  // Levels that fit a byte take the form in which the passes find layers to run in integers.
  const int64_t shift = limits.max > INT8_MAX ? 128 : 0;
  const Range shifted = {limits.min - shift, limits.max - shift};
  Value result;
  if (levels.has_exact_zero && x.dtype() == DType::kF32 && shifted.min >= INT8_MIN &&
      shifted.max <= INT8_MAX) {
    Quantized bytes = quantize(x, scale, zero - shift);
    if (shifted != Range{INT8_MIN, INT8_MAX})
      bytes.values = apply(ScalarOp::kClamp, {bytes.values, shifted.min, shifted.max});
    result = dequantize(bytes);
  } else {
    // PyTorch scales a whole tensor back in float32, even one of float64.
    const DType dtype = levels.axis ? x.dtype() : DType::kF32;
    result = cast(within(level, limits) - zero, dtype) * cast(scale, dtype);
  }
  return {cast(result, call.result_dtype()), le(limits.min, level) & le(level, limits.max)};
}

// The op's own results: only the "cachemask" forms give the mask.
Values wanted_results(const Call& call, Values results) {
  results.resize(call.result_count());
  return results;
}

std::optional<int> axis_of(const Call& call) {
  return call.has("axis") ? std::optional(call.dim("axis")) : std::nullopt;
}

// `on()` if the one element of the argument is not 0, or else `off`.
Values switched(const Call& call, std::string_view name, const std::function<Values()>& on,
                Values off) {
  const Value flag = reshape(call.tensor(name, DType::kBool), {});
  if (const ConstantPtr known = constant_of(flag))
    return uniform_value(*known).value().integer() != 0 ? on() : off;
  const Values chosen = on();
  for (size_t i = 0; i < off.size(); ++i) off[i] = where(flag, chosen[i], off[i]);
  return off;
}

Values unrounded(const Call& call) {
  return {call.self(), full(call.graph(), DType::kBool, call.self().shape(), 1)};
}

bool is_known_within(Value integers, const Range& limits) {
  const ConstantPtr known = constant_of(integers);
  if (known == nullptr || is_float(known->dtype())) return false;
  const SharedTensor all = to_row_major(known->read());
  for (int64_t i = 0; i < all.view.element_count(); ++i) {
    const int64_t value = load(all.view, i).integer();
    if (value < limits.min || value > limits.max) return false;
  }
  return true;
}

Values with_given_levels(Call& call) {
  const Value zero = call.tensor("zero_point");
  const bool has_float_zero = call.has("axis") && is_float(zero.dtype());
  const Levels levels = {call.tensor("scale", DType::kF32),
                         cast(has_float_zero ? zero : cast(zero, DType::kI32), DType::kF32),
                         axis_of(call), is_known_within(zero, level_limits(call)), has_float_zero};
  const auto on = [&] { return fake_quantize(call, levels); };
  return wanted_results(call, call.has("fake_quant_enabled")
                                  ? switched(call, "fake_quant_enabled", on, unrounded(call))
                                  : on());
}

Value with_learned_levels(Call& call) {
  const Value zero = apply(ScalarOp::kRound, {call.tensor("zero_point", DType::kF32)});
  return fake_quantize(call, {call.tensor("scale", DType::kF32), within(zero, level_limits(call)),
                              axis_of(call), true})[0];
}

// The scale and zero point that FBGEMM, and so PyTorch on a CPU, chooses for a range. Each step is
// in the precision that it uses, since a zero point is often a tie.
Values levels_spanning(Value low, Value high, const Range& limits, bool is_symmetric) {
  constexpr double kScaleOfNoRange = 0.1;
  constexpr double kSmallestScale = 6.1e-5F;
  const auto wide = [](Value x) { return cast(x, DType::kF64); };
  const auto narrow = [](Value x) { return cast(x, DType::kF32); };
  const int64_t steps = limits.max - limits.min;
  const Value straddles = lt(low, 0) & lt(0, high);
  if (is_symmetric) {
    const int64_t below = -(steps / 2 + 1);
    const int64_t above = steps / 2;
    const Value step = wide(maximum(abs(low / below), abs(high / above)));
    low = where(straddles, narrow(step * below), low);
    high = where(straddles, narrow(step * above), high);
  }
  low = minimum(low, 0);
  high = maximum(high, 0);
  Value scale = narrow((wide(high) - wide(low)) / steps);
  scale = where(eq(1 / scale, HUGE_VAL), kScaleOfNoRange, scale);

  // A range too small for the smallest scale is stretched to suit it.
  const Value stretch = maximum(kSmallestScale / scale, 1);
  scale = maximum(scale, kSmallestScale);
  const Value to_low = wide(low * stretch) / wide(scale);
  const Value to_high = wide(high * stretch) / wide(scale);
  const Value is_low_closer =
      lt(std::abs(limits.min) + abs(to_low), std::abs(limits.max) + abs(to_high));
  Value zero = where(is_low_closer, limits.min - to_low, limits.max - to_high);
  if (is_symmetric) zero = where(straddles, static_cast<double>(limits.min + limits.max) / 2, zero);
  return {scale, narrow(within(apply(ScalarOp::kRound, {zero}), limits))};
}

// A moving average of the extremes, which starts from the first that it sees.
Value observed(const Call& call, std::string_view name, Combiner combiner) {
  const Value x = cast(call.self(), DType::kF32);
  Dims dims = row_major(x.rank());
  if (call.flag("per_row_fake_quant")) std::erase(dims, call.dim("ch_axis"));
  const Value old = call.tensor(name, DType::kF32);
  const Value now = reshape(reduce(combiner, x, dims), old.shape());
  return where(eq(abs(old), HUGE_VAL), now, old + call.real("averaging_const") * (now - old));
}

// The result and its mask, then the new running minimum and maximum, scale and zero point.
Values observe_and_quantize(Call& call) {
  const Values extremes =
      switched(call, "observer_on",
               [&] {
                 return Values{observed(call, "running_min", Combiner::kMin),
                               observed(call, "running_max", Combiner::kMax)};
               },
               {call.tensor("running_min", DType::kF32), call.tensor("running_max", DType::kF32)});
  const Value scale = call.tensor("scale");
  const Value zero = call.tensor("zero_point");
  const auto on = [&] {
    const Values chosen =
        levels_spanning(extremes[0], extremes[1], level_limits(call), call.flag("symmetric_quant"));
    const auto axis =
        call.flag("per_row_fake_quant") ? std::optional(call.dim("ch_axis")) : std::nullopt;
    Values results = fake_quantize(call, {chosen[0], chosen[1], axis, true});
    results.push_back(reshape(cast(chosen[0], scale.dtype()), scale.shape()));
    results.push_back(reshape(cast(chosen[1], zero.dtype()), zero.shape()));
    return results;
  };
  Values off = unrounded(call);
  off.insert(off.end(), {scale, zero});
  Values results = switched(call, "fake_quant_on", on, off);
  results.insert(results.begin() + 2, extremes.begin(), extremes.end());
  return results;
}

Values observe_and_quantize_in_place(Call& call) {
  const Values results = observe_and_quantize(call);
  for (size_t i = 2; const char* name : {"running_min", "running_max", "scale", "zero_point"}) {
    const Value contents = results[i++];
    if (contents != call.tensor(name)) call.write(name, contents);
  }
  return wanted_results(call, results);
}

}  // namespace

#define OBSERVER_PARAMETERS                                                                    \
  "(self, observer_on, fake_quant_on, running_min, running_max, scale, zero_point, "           \
  "averaging_const, quant_min, quant_max, ch_axis, per_row_fake_quant=False, symmetric_quant=" \
  "False)"

OpRows fake_quantization_ops() {
  return {
      {"fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine.tensor_qparams "
       "fake_quantize_per_tensor_affine_cachemask(self, scale, zero_point, quant_min, quant_max)",
       with_given_levels},
      {"_fake_quantize_per_tensor_affine_cachemask_tensor_qparams"
       "(self, scale, zero_point, fake_quant_enabled, quant_min, quant_max)",
       with_given_levels},
      {"fake_quantize_per_channel_affine fake_quantize_per_channel_affine_cachemask"
       "(self, scale, zero_point, axis, quant_min, quant_max)",
       with_given_levels},
      {"_fake_quantize_learnable_per_tensor_affine"
       "(self, scale, zero_point, quant_min, quant_max, grad_factor=1.0)",
       with_learned_levels},
      {"_fake_quantize_learnable_per_channel_affine"
       "(self, scale, zero_point, axis, quant_min, quant_max, grad_factor=1.0)",
       with_learned_levels},
      {"fused_moving_avg_obs_fake_quant _fused_moving_avg_obs_fq_helper" OBSERVER_PARAMETERS,
       observe_and_quantize_in_place},
      {"_fused_moving_avg_obs_fq_helper_functional" OBSERVER_PARAMETERS, observe_and_quantize},
  };
}

}  // namespace rushlight::aten
