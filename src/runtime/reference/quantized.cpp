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

// A row of floats, as it is to be rounded.
struct RotatedRow {
  const TensorView& x;
  const TensorView* factors;
  Index at;

  int64_t size() const { return x.shape().back(); }
  float given(int64_t k) const { return float_at(x, offset_of(x, at) + k * x.strides[x.rank - 1]); }

  // Calls `visit(k, value)` for each element.
  void for_each(const auto& visit) const {
    for (int64_t first = 0; first < size(); first += kRotationBlock) {
      const int64_t count = std::min<int64_t>(kRotationBlock, size() - first);
      float block[kRotationBlock];
      for (int64_t i = 0; i < count; ++i) {
        block[i] = given(first + i);
        if (factors != nullptr) block[i] *= factors->as<float>()[(first + i) * factors->strides[0]];
      }
      if (factors != nullptr && count == kRotationBlock) hadamard_transform(block);
      for (int64_t i = 0; i < count; ++i) visit(first + i, block[i]);
    }
  }

  Affine affine() const {
    double low = 0;
    double high = 0;
    for_each([&](int64_t, float value) {
      low = apply_real(ScalarOp::kMinimum, low, value, 0);
      high = apply_real(ScalarOp::kMaximum, high, value, 0);
    });
    return affine_spanning(static_cast<float>(low), static_cast<float>(high));
  }

  double mean_square() const {
    double sum = 0;
    for (int64_t k = 0; k < size(); ++k) sum += double{given(k)} * given(k);
    return sum / static_cast<double>(size());
  }
};

}  // namespace

Status quantize_rows(const Op::QuantizeRows& op) {
  const int last = op.x.rank - 1;
  for (Odometer at = Odometer::lines(op.x, last); !at.done(); at.advance()) {
    const RotatedRow row = {op.x, op.factors, *at};
    const Affine affine = row.affine();
    op.scales.as<float>()[offset_of(op.scales, *at)] = affine.scale;
    op.zero_points.as<float>()[offset_of(op.zero_points, *at)] = affine.zero_point;
    int8_t* to = op.out.as<int8_t>() + offset_of(op.out, *at);
    row.for_each([&](int64_t k, float x) {
      to[k * op.out.strides[last]] = quantized(x, 1 / affine.scale, affine.zero_point);
    });
  }
  return {};
}

// With no scratch memory, a row is rounded anew for each piece of its results.
Status dynamic_linear(const Op::DynamicLinear& op) {
  constexpr int64_t kPiece = 64;
  const int last = op.x.rank - 1;
  for (Odometer at = Odometer::lines(op.out, last); !at.done(); at.advance()) {
    const RotatedRow row = {op.x, &op.factors, *at};
    const Affine affine = row.affine();
    const auto x_scale = static_cast<float>(
        affine.scale / (op.normalizes ? std::sqrt(row.mean_square() + op.epsilon) : 1));
    for (Index place = *at; place[last] < op.out.sizes[last];) {
      const int64_t first = place[last], count = std::min(kPiece, op.out.sizes[last] - first);
      int64_t sums[kPiece] = {};
      row.for_each([&](int64_t k, float x) {
        const auto level = static_cast<int64_t>(
            static_cast<float>(quantized(x, 1 / affine.scale, affine.zero_point)) -
            affine.zero_point);
        for (int64_t i = 0; i < count; ++i)
          sums[i] += level * Channel{op.weight, op.scales, first + i}.value(k);
      });
      for (int64_t i = 0; i < count; ++i, ++place[last]) {
        const float result =
            rescaled(sums[i], x_scale, Channel{op.weight, op.scales, first + i}.scale(0),
                     float_at(op.bias, (first + i) * op.bias.strides[0]));
        RUSHLIGHT_TRY(finish_element(op, place, Scalar::of_real(result)));
      }
    }
  }
  return {};
}

Status integer_linear(const Op::IntegerLinear& op) {
  const int last = op.x.rank - 1;
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    Index row = *at;
    const Channel channel = {op.weight, op.scales, std::exchange(row[last], 0)};
    const int8_t* x = op.x.as<int8_t>() + offset_of(op.x, row);
    const float x_scale = float_at(op.x_scale, offset_of(op.x_scale, row));
    const auto zero = static_cast<int64_t>(float_at(op.x_zero, offset_of(op.x_zero, row)));
    const auto sum_of = [&](int64_t group) {
      int64_t sum = 0;
      const int64_t end = std::min((group + 1) * op.group_size, op.x.sizes[last]);
      for (int64_t k = group * op.group_size; k < end; ++k) {
        sum += (x[k * op.x.strides[last]] - zero) * channel.value(k);
      }
      return sum;
    };
    const float bias = float_at(op.bias, channel.index * op.bias.strides[0]);
    double result = 0;
    if (op.scales.sizes[1] == 1) {
      result = rescaled(sum_of(0), x_scale, channel.scale(0), bias);
    } else {
      for (int64_t group = 0; group < op.scales.sizes[1]; ++group) {
        result += static_cast<double>(sum_of(group)) * channel.scale(group);
      }
      result = result * x_scale + bias;
    }
    RUSHLIGHT_TRY(finish_element(op, *at, Scalar::of_real(result)));
  }
  return {};
}

Status integer_conv(const Op::IntegerConv& op) {
  const int64_t group_inputs = op.weight.sizes[1];
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    const Channel channel = {op.weight, op.scales, at[1]};
    const int64_t first = at[1] / (op.weight.sizes[0] / op.groups) * group_inputs;
    const int8_t* x = op.x.as<int8_t>() + at[0] * op.x.strides[0] + first * op.x.strides[1];
    const auto zero = static_cast<int64_t>(float_at(op.x_zero, at[0] * op.x_zero.strides[0]));
    int64_t sum = 0;
    for (Odometer tap(op.window.sizes); !tap.done(); tap.advance()) {
      const Tap source = locate(op.x, op.window, *at, *tap);
      const int64_t filter = tap_offset(op.weight, *tap);
      for (int64_t k = 0; source.in_input && k < group_inputs; ++k) {
        sum += (x[source.offset + k * op.x.strides[1]] - zero) * channel.value(k, filter);
      }
    }
    const float result = rescaled(sum, float_at(op.x_scale, at[0] * op.x_scale.strides[0]),
                                  channel.scale(0), float_at(op.bias, at[1] * op.bias.strides[0]));
    RUSHLIGHT_TRY(finish_element(op, *at, Scalar::of_real(result)));
  }
  return {};
}

Status dequantizing_linear(const Op::DequantizingLinear& op) {
  const int last = op.x.rank - 1;
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    Index row = *at;
    const Channel channel = {op.weight, op.scales, std::exchange(row[last], 0)};
    const float* from = op.x.as<float>() + offset_of(op.x, row);
    double sum = float_at(op.bias, channel.index * op.bias.strides[0]);
    for (int64_t k = 0; k < op.x.sizes[last]; ++k) {
      sum += static_cast<double>(channel.value(k)) * channel.scale(k / op.group_size) *
             from[k * op.x.strides[last]];
    }
    RUSHLIGHT_TRY(finish_element(op, *at, Scalar::of_real(sum)));
  }
  return {};
}

Status dequantizing_take(const Op::DequantizingTake& op) {
  const int64_t rows = op.table.sizes[0];
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    const int64_t position = op.positions.as<int64_t>()[at[0] * op.positions.strides[0]];
    const Channel row = {op.table, op.scales,
                         op.wraps && position < 0 ? position + rows : position};
    if (row.index < 0 || row.index >= rows) return index_error(position, 0, rows);
    op.out.as<float>()[offset_of(op.out, *at)] =
        static_cast<float>(row.value(at[1])) * row.scale(at[1] / op.group_size);
  }
  return {};
}

Status integer_pool(const Op::IntegerPool& op) {
  const auto zero = static_cast<int64_t>(op.zero_point);
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    const int8_t* channel = op.x.as<int8_t>() + at[0] * op.x.strides[0] + at[1] * op.x.strides[1];
    int8_t largest = INT8_MIN;
    int64_t sum = 0;
    int64_t count = 0;
    for (Odometer tap(op.window.sizes); !tap.done(); tap.advance()) {
      const Tap source = locate(op.x, op.window, *at, *tap);
      if (source.in_input) {
        largest = std::max(largest, channel[source.offset]);
        sum += channel[source.offset] - zero;
      }
      if (op.counts_padding ? source.in_padded_input : source.in_input) ++count;
    }
    const float factor =
        static_cast<float>(op.ratio) / static_cast<float>(op.divisor != 0 ? op.divisor : count);
    op.out.as<int8_t>()[offset_of(op.out, *at)] =
        op.combiner == Combiner::kMax
            ? largest
            : quantized(static_cast<float>(sum), factor, static_cast<float>(op.result_zero_point));
  }
  return {};
}

Status lookup(const Op::Lookup& op) {
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    const int64_t entry = op.x.as<uint8_t>()[offset_of(op.x, *at)];
    op.out.as<int8_t>()[offset_of(op.out, *at)] =
        op.table.as<int8_t>()[entry * op.table.strides[0]];
  }
  return {};
}

}  // namespace rushlight::reference
