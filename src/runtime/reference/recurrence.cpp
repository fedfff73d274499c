#include <cmath>

#include "format/panels.h"
#include "runtime/reference/dot.h"
#include "runtime/reference/kernels.h"

namespace rushlight::reference {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// Takes one sample from the state `before` to the state `after`.
void advance(const Op::Recurrence& op, const Line& x, const Line& before, const Line& after) {
  const Line bias = {op.bias, 0, op.bias.strides[0]};
  const int64_t units = op.weight.sizes[0] / gate_count(op.cell);
  const int64_t width = op.weight.sizes[1];
  const auto set = [&](int64_t i, double value) {
    store(after.tensor, after.start + i * after.stride, Scalar::of_real(value));
  };

  for (int64_t i = 0; i < width; ++i) set(i, 0);
  for (int64_t unit = 0; unit < units; ++unit) {
    const auto input = [&](int64_t gate) { return x[gate * units + unit].real(); };
    const auto recurrent = [&](int64_t gate) {
      const int64_t row = gate * units + unit;
      const Line weights = {op.weight, channel_offset(op.weight, row), op.weight.strides[1]};
      return add_dot(bias[row], before, weights, width).real();
    };
    const auto sum = [&](int64_t gate) { return input(gate) + recurrent(gate); };

    double h = 0;
    if (op.cell == Cell::kLstm) {
      const double c =
          sigmoid(sum(1)) * before[width + unit].real() + sigmoid(sum(0)) * std::tanh(sum(2));
      set(width + unit, c);
      h = sigmoid(sum(3)) * std::tanh(c);
    } else if (op.cell == Cell::kGru) {
      const double fresh = std::tanh(input(2) + sigmoid(sum(0)) * recurrent(2));
      h = fresh + sigmoid(sum(1)) * (before[unit].real() - fresh);
    } else {
      h = sum(0);
      h = op.cell == Cell::kTanh ? std::tanh(h) : h < 0 ? 0 : h;
    }
    if (op.projection == nullptr) {
      set(unit, h);
      continue;
    }
    const TensorView& projection = *op.projection;
    const Line column = {projection, unit * projection.strides[1], projection.strides[0]};
    for (int64_t i = 0; i < width; ++i) set(i, after[i].real() + h * column[i].real());
  }
}

}  // namespace

Status recurrence(const Op::Recurrence& op) {
  for (int64_t sample = 0; sample < op.out.sizes[1]; ++sample) {
    const auto at = [&](const TensorView& tensor, int64_t step) {
      return Line{tensor, step * tensor.strides[0] + sample * tensor.strides[1], tensor.strides[2]};
    };
    const Line start = {op.state, sample * op.state.strides[0], op.state.strides[1]};
    for (int64_t step = 0; step < op.out.sizes[0]; ++step) {
      advance(op, at(op.x, step), step == 0 ? start : at(op.out, step - 1), at(op.out, step));
    }
  }
  return {};
}

}  // namespace rushlight::reference
