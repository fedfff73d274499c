#include <algorithm>

#include "format/cell.h"
#include "format/panels.h"
#include "runtime/cpu/gemm/gemm.h"
#include "runtime/cpu/simd/functions.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// What one sample reads and writes in one step, in the terms of format/cell.h.
struct Sample {
  const float* x;
  const float* r;
  const float* before;  // The part of the state that each unit carries over: c, or else h.
  float* c;
  float* h;
};

void apply_gates(Cell cell, int64_t units, const Sample& sample) {
  for_each_vector(units, [&](int64_t unit, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
    const auto gate = [&](const float* gates, int64_t index) RUSHLIGHT_INLINE_LAMBDA {
      return lanes.read(gates + index * units + unit);
    };
    const auto sum = [&](int64_t index) RUSHLIGHT_INLINE_LAMBDA {
      return gate(sample.x, index) + gate(sample.r, index);
    };
    Vec h = sum(0);
    if (cell == Cell::kLstm) {
      const Vec c = mul_add(sigmoid(sum(1)), gate(sample.before, 0), sigmoid(h) * tanh(sum(2)));
      lanes.write(c, sample.c + unit);
      h = sigmoid(sum(3)) * tanh(c);
    } else if (cell == Cell::kGru) {
      const Vec fresh = tanh(mul_add(sigmoid(h), gate(sample.r, 2), gate(sample.x, 2)));
      h = mul_add(sigmoid(sum(1)), gate(sample.before, 0) - fresh, fresh);
    } else {
      h = cell == Cell::kTanh ? tanh(h) : at_least(h, zeros());
    }
    lanes.write(h, sample.h + unit);
  });
}

void project(const TensorView& projection, const float* from, float* to) {
  for (int64_t i = 0; i < projection.sizes[0]; ++i) {
    const float* row = projection.as<float>() + i * projection.strides[0];
    Vec sum = zeros();
    for_each_vector(projection.sizes[1], [&](int64_t k, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
      sum = mul_add(lanes.read(row + k), lanes.read(from + k), sum);
    });
    to[i] = sum_of_lanes(sum);
  }
}

}  // namespace

Status recurrence(const Call& call) {
  const TensorView& x = call.inputs[0];
  const TensorView& weight = call.inputs[1];
  const TensorView& first = call.inputs[3];
  const TensorView& out = call.outputs[0];
  const auto cell = static_cast<Cell>(call.integers[0]);
  const bool projects = call.inputs.size() == 5;
  const int64_t batch = out.sizes[1];
  const int64_t gates = weight.sizes[0];
  const int64_t width = weight.sizes[1];
  const int64_t units = gates / gate_count(cell);

  // Threads share out the weight, so that each keeps its part cached from step to step.
  ScratchLayout layout;
  const auto states_part = layout.add<const float*>(batch);
  const auto sums_part = layout.add<float>(batch * gates);
  const auto unprojected = layout.add<float>(projects ? units : 0);
  Workers workers(call, (batch + 2) * gates * width / (2 * kLanes));
  RUSHLIGHT_TRY(workers.reserve(layout));
  const float** states = states_part.in(workers.scratch(0));
  float* sums = sums_part.in(workers.scratch(0));
  for (int64_t i = 0; i < batch; ++i) states[i] = first.as<float>() + i * first.strides[0];

  const auto multiply_strip = [&](int64_t strip, std::byte*) {
    const int64_t begin = strip * kStripWidth;
    multiply({.rows = batch,
              .columns = std::min(kStripWidth, gates - begin),
              .lhs = states,
              .length = width,
              .rhs = weight.as<float>() + channel_offset(weight, begin),
              .panel_stride = weight.strides[0],
              .start = call.inputs[2].as<float>() + begin,
              .out = sums + begin,
              .out_stride = gates});
  };
  for (int64_t step = 0; step < out.sizes[0]; ++step) {
    workers.for_each(ceil_div(gates, kStripWidth), multiply_strip);
    workers.for_each(batch, [&](int64_t i, std::byte* scratch) {
      float* state = out.as<float>() + step * out.strides[0] + i * out.strides[1];
      float* h = projects ? unprojected.in(scratch) : state;
      apply_gates(cell, units,
                  {x.as<float>() + step * x.strides[0] + i * x.strides[1], sums + i * gates,
                   states[i] + (cell == Cell::kLstm ? width : 0), state + width, h});
      if (projects) project(call.inputs[4], h, state);
      states[i] = state;
    });
  }
  return {};
}

RUSHLIGHT_END_ISA
