#include <cmath>

#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/rows.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// The step that calls `function(x, out, size)` for each row.
Step& plan_rows(const auto& op, Planner& planner, const auto& function) {
  const TensorView& x = op.x;
  const TensorView& out = op.out;
  LoopNest& rows = nest_of(planner, {&out, &x});
  rows.add_in_memory_order(~(1U << (x.rank - 1)));
  return rows.plan(planner, [&x, &out, function](const Offsets& at) {
    function(x.as<const float>() + at[1], out.as<float>() + at[0], x.shape().back());
  });
}

void layer_norm_row(const float* x, float* out, int64_t size, const float* weight,
                    const float* bias, double epsilon) {
  const double share = 1 / static_cast<double>(size);
  const auto mean_of = [&](const auto& term) { return sum_row(size, term) * share; };
  // No float may be close enough to a mean that dwarfs the spread, so it is taken off in two steps.
  const Vec rough = splat(mean_of([=](int64_t i, auto lanes) { return lanes.read(x + i); }));
  const Vec rest = splat(mean_of([&](int64_t i, auto lanes) { return lanes.read(x + i) - rough; }));
  const double variance = mean_of([&](int64_t i, auto lanes) {
    const auto deviation = lanes.read(x + i) - rough - rest;
    return deviation * deviation;
  });
  const Vec scale = splat(1 / std::sqrt(static_cast<float>(variance + epsilon)));
  for_each_vector(size, [&](int64_t i, auto lanes) {
    const Vec normal = (lanes.read(x + i) - rough - rest) * scale;
    lanes.write(mul_add(normal, lanes.read(weight + i), lanes.read(bias + i)), out + i);
  });
}

void rms_norm_row(const float* x, float* out, int64_t size, const float* weight, double epsilon) {
  const double squares = sum_row(size, [=](int64_t i, auto lanes) {
    const auto value = lanes.read(x + i);
    return value * value;
  });
  const Vec scale = splat(1 / std::sqrt(static_cast<float>(squares / size + epsilon)));
  for_each_vector(size, [&](int64_t i, auto lanes) {
    lanes.write(lanes.read(x + i) * scale * lanes.read(weight + i), out + i);
  });
}

}  // namespace

Step& layer_norm(const Op::LayerNorm& op, Planner& planner) {
  return plan_rows(op, planner, [&op](const float* x, float* out, int64_t size) {
    layer_norm_row(x, out, size, op.weight.as<float>(), op.bias.as<float>(), op.epsilon);
  });
}

Step& rms_norm(const Op::RmsNorm& op, Planner& planner) {
  return plan_rows(op, planner, [&op](const float* x, float* out, int64_t size) {
    rms_norm_row(x, out, size, op.weight.as<float>(), op.epsilon);
  });
}

RUSHLIGHT_END_ISA
