// The kernels on int8 tensors and on quantized weights.
#include <algorithm>

#include "format/panels.h"
#include "format/quantization.h"
#include "runtime/reference/kernels.h"
#include "runtime/reference/scalar_ops.h"
#include "runtime/reference/taps.h"

namespace rushlight::reference {
namespace {

float float_at(const TensorView& tensor, int64_t offset) {
  return static_cast<float>(load(tensor, offset).real());
}

// One output channel of a weight, with the scales of its groups.
struct Channel {
  const TensorView& weight;
  const TensorView& scales;
  int64_t index;

  int64_t value(int64_t k, int64_t tap_offset = 0) const {
    return load_weight(weight, channel_offset(weight, index) + tap_offset, k).integer();
  }
  float scale(int64_t group) const {
    return static_cast<float>(load_weight(scales, channel_offset(scales, index), group).real());
  }
};

// Each operation is rounded on its own: in double, the compiler cannot fuse them.
float rescaled(int64_t sum, float x_scale, float weight_scale, float bias) {
  const float factor = x_scale * weight_scale;
  const auto product = static_cast<float>(double{static_cast<float>(sum)} * factor);
  return static_cast<float>(double{product} + bias);
}

}  // namespace

Status quantize_rows(const Call& call) {
  const TensorView& x = call.inputs[0];
  const TensorView& out = call.outputs[0];
  const int last = x.rank - 1;
  for (Odometer row = Odometer::lines(x, last); !row.done(); row.advance()) {
    const float* from = x.as<float>() + offset_of(x, *row);
    double low = 0;
    double high = 0;
    for (int64_t k = 0; k < x.sizes[last]; ++k) {
      low = apply_real(ScalarOp::kMinimum, low, from[k * x.strides[last]], 0);
      high = apply_real(ScalarOp::kMaximum, high, from[k * x.strides[last]], 0);
    }
    const auto [scale, zero] = affine_spanning(static_cast<float>(low), static_cast<float>(high));
    call.outputs[1].as<float>()[offset_of(call.outputs[1], *row)] = scale;
    call.outputs[2].as<float>()[offset_of(call.outputs[2], *row)] = zero;
    int8_t* to = out.as<int8_t>() + offset_of(out, *row);
    for (int64_t k = 0; k < x.sizes[last]; ++k) {
      to[k * out.strides[last]] = quantized(from[k * x.strides[last]], 1 / scale, zero);
    }
  }
  return {};
}

Status integer_linear(const Call& call) {
  const IntegerOperands in(call);
  const int64_t group_size = call.integers[0];
  const int last = in.x.rank - 1;
  for (Odometer at(call.outputs[0].shape()); !at.done(); at.advance()) {
    Index row = *at;
    const Channel channel = {in.weight, in.scales, std::exchange(row[last], 0)};
    const int8_t* x = in.x.as<int8_t>() + offset_of(in.x, row);
    const float x_scale = float_at(in.x_scale, offset_of(in.x_scale, row));
    const auto zero = static_cast<int64_t>(float_at(in.x_zero, offset_of(in.x_zero, row)));
    const auto sum_of = [&](int64_t group) {
      int64_t sum = 0;
      const int64_t end = std::min((group + 1) * group_size, in.x.sizes[last]);
      for (int64_t k = group * group_size; k < end; ++k) {
        sum += (x[k * in.x.strides[last]] - zero) * channel.value(k);
      }
      return sum;
    };
    const float bias = float_at(in.bias, channel.index * in.bias.strides[0]);
    double result = 0;
    if (in.scales.sizes[1] == 1) {
      result = rescaled(sum_of(0), x_scale, channel.scale(0), bias);
    } else {
      for (int64_t group = 0; group < in.scales.sizes[1]; ++group) {
        result += static_cast<double>(sum_of(group)) * channel.scale(group);
      }
      result = result * x_scale + bias;
    }
    RUSHLIGHT_TRY(finish_element(call, call.integers.subspan(1), *at, Scalar::of_real(result)));
  }
  return {};
}

Status integer_conv(const Call& call) {
  const IntegerOperands in(call);
  const auto [window, groups, epilogue_sizes] = conv_attributes(call);
  const int64_t group_inputs = in.weight.sizes[1];
  for (Odometer at(call.outputs[0].shape()); !at.done(); at.advance()) {
    const Channel channel = {in.weight, in.scales, at[1]};
    const int64_t first = at[1] / (in.weight.sizes[0] / groups) * group_inputs;
    const int8_t* x = in.x.as<int8_t>() + at[0] * in.x.strides[0] + first * in.x.strides[1];
    const auto zero = static_cast<int64_t>(float_at(in.x_zero, at[0] * in.x_zero.strides[0]));
    int64_t sum = 0;
    for (Odometer tap(window.sizes); !tap.done(); tap.advance()) {
      const Tap source = locate(in.x, window, *at, *tap);
      const int64_t filter = tap_offset(in.weight, *tap);
      for (int64_t k = 0; source.in_input && k < group_inputs; ++k) {
        sum += (x[source.offset + k * in.x.strides[1]] - zero) * channel.value(k, filter);
      }
    }
    const float result = rescaled(sum, float_at(in.x_scale, at[0] * in.x_scale.strides[0]),
                                  channel.scale(0), float_at(in.bias, at[1] * in.bias.strides[0]));
    RUSHLIGHT_TRY(finish_element(call, epilogue_sizes, *at, Scalar::of_real(result)));
  }
  return {};
}

Status dequantizing_linear(const Call& call) {
  const TensorView& x = call.inputs[0];
  const TensorView& bias = call.inputs[2];
  const int64_t group_size = call.integers[0];
  const int last = x.rank - 1;
  for (Odometer at(call.outputs[0].shape()); !at.done(); at.advance()) {
    Index row = *at;
    const Channel channel = {call.inputs[1], call.inputs[3], std::exchange(row[last], 0)};
    const float* from = x.as<float>() + offset_of(x, row);
    double sum = float_at(bias, channel.index * bias.strides[0]);
    for (int64_t k = 0; k < x.sizes[last]; ++k) {
      sum += static_cast<double>(channel.value(k)) * channel.scale(k / group_size) *
             from[k * x.strides[last]];
    }
    RUSHLIGHT_TRY(finish_element(call, call.integers.subspan(1), *at, Scalar::of_real(sum)));
  }
  return {};
}

Status dequantizing_take(const Call& call) {
  const TensorView& table = call.inputs[0];
  const TensorView& positions = call.inputs[2];
  const TensorView& out = call.outputs[0];
  const int64_t rows = table.sizes[0];
  for (Odometer at(out.shape()); !at.done(); at.advance()) {
    const int64_t position = positions.as<int64_t>()[at[0] * positions.strides[0]];
    const Channel row = {table, call.inputs[1],
                         call.integers[1] != 0 && position < 0 ? position + rows : position};
    if (row.index < 0 || row.index >= rows) return index_error(position, 0, rows);
    out.as<float>()[offset_of(out, *at)] =
        static_cast<float>(row.value(at[1])) * row.scale(at[1] / call.integers[0]);
  }
  return {};
}

Status integer_pool(const Call& call) {
  const TensorView& x = call.inputs[0];
  const TensorView& out = call.outputs[0];
  const auto [window, combiner, counts_padding, divisor] = pool_attributes(call);
  const auto zero = static_cast<int64_t>(call.reals[0]);
  for (Odometer at(out.shape()); !at.done(); at.advance()) {
    const int8_t* channel = x.as<int8_t>() + at[0] * x.strides[0] + at[1] * x.strides[1];
    int8_t largest = INT8_MIN;
    int64_t sum = 0;
    int64_t count = 0;
    for (Odometer tap(window.sizes); !tap.done(); tap.advance()) {
      const Tap source = locate(x, window, *at, *tap);
      if (source.in_input) {
        largest = std::max(largest, channel[source.offset]);
        sum += channel[source.offset] - zero;
      }
      if (counts_padding ? source.in_padded_input : source.in_input) ++count;
    }
    const float factor =
        static_cast<float>(call.reals[1]) / static_cast<float>(divisor != 0 ? divisor : count);
    out.as<int8_t>()[offset_of(out, *at)] =
        combiner == Combiner::kMax
            ? largest
            : quantized(static_cast<float>(sum), factor, static_cast<float>(call.reals[2]));
  }
  return {};
}

Status lookup(const Call& call) {
  const TensorView& x = call.inputs[0];
  const TensorView& table = call.inputs[1];
  const TensorView& out = call.outputs[0];
  for (Odometer at(out.shape()); !at.done(); at.advance()) {
    const int64_t entry = x.as<uint8_t>()[offset_of(x, *at)];
    out.as<int8_t>()[offset_of(out, *at)] = table.as<int8_t>()[entry * table.strides[0]];
  }
  return {};
}

}  // namespace rushlight::reference
