#include <algorithm>
#include <cmath>

#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/rows.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Each pass over a row ends in a long chain of dependent operations. So the passes are taken in
// turn for several rows, as many as stay in the first-level cache, and those chains overlap.
constexpr int64_t kMaxRowsAtOnce = 8;
constexpr int64_t kFloatsAtOnce = 4096;

struct NormRows {
  const float* x[kMaxRowsAtOnce];
  float* out[kMaxRowsAtOnce];
  int64_t count = 0;
};

Step& plan_norm(const Op::Norm& op, Planner& planner,
                void (*normalize)(const Op::Norm&, const NormRows&)) {
  LoopNest& nest = nest_of(planner, {&op.out, &op.x});
  nest.add_in_memory_order(~(1U << (op.x.rank - 1)));
  const int64_t at_once =
      std::clamp<int64_t>(kFloatsAtOnce / op.x.shape().back(), 1, kMaxRowsAtOnce);
  return planner.step(planner.ranges_of(nest.count()),
                      [&op, &nest, at_once, normalize](Range positions, Scratch&) {
                        NormRows rows;
                        nest.for_each(positions, [&](const Offsets& at) {
                          rows.x[rows.count] = op.x.as<const float>() + at[1];
                          rows.out[rows.count++] = op.out.as<float>() + at[0];
                          if (rows.count < at_once) return;
                          normalize(op, rows);
                          rows.count = 0;
                        });
                        normalize(op, rows);
                      });
}

float inverse_root(double square) { return 1 / std::sqrt(static_cast<float>(square)); }

// No float may be close enough to a mean that dwarfs the spread, so it is taken off in two steps.
void layer_norm_rows(const Op::Norm& op, const NormRows& rows) {
  const int64_t size = op.x.shape().back();
  const auto count = static_cast<double>(size);
  float rough[kMaxRowsAtOnce], rest[kMaxRowsAtOnce], scales[kMaxRowsAtOnce];
  for (int64_t row = 0; row < rows.count; ++row) {
    const float* x = rows.x[row];
    rough[row] = static_cast<float>(
        sum_row(size, [=](int64_t i, auto lanes) { return lanes.read(x + i); }) / count);
  }
  for (int64_t row = 0; row < rows.count; ++row) {
    const float* x = rows.x[row];
    const Vec mean = splat(rough[row]);
    const double left =
        sum_row(size, [&](int64_t i, auto lanes) { return lanes.read(x + i) - mean; }) / count;
    const double square = sum_row(size,
                                  [&](int64_t i, auto lanes) {
                                    const auto deviation = lanes.read(x + i) - mean;
                                    return deviation * deviation;
                                  }) /
                          count;
    rest[row] = static_cast<float>(left);
    scales[row] = inverse_root(std::max(square - left * left, 0.0) + op.epsilon);
  }
  const float* weight = op.weight.as<float>();
  const float* bias = op.bias.as<float>();
  for (int64_t row = 0; row < rows.count; ++row) {
    const float* x = rows.x[row];
    float* out = rows.out[row];
    const Vec mean = splat(rough[row]), left = splat(rest[row]), scale = splat(scales[row]);
    for_each_vector(size, [&](int64_t i, auto lanes) {
      const Vec normal = (lanes.read(x + i) - mean - left) * scale;
      lanes.write(mul_add(normal, lanes.read(weight + i), lanes.read(bias + i)), out + i);
    });
  }
}

void rms_norm_rows(const Op::Norm& op, const NormRows& rows) {
  const int64_t size = op.x.shape().back();
  float scales[kMaxRowsAtOnce];
  for (int64_t row = 0; row < rows.count; ++row) {
    const float* x = rows.x[row];
    const double squares = sum_row(size, [=](int64_t i, auto lanes) {
      const auto value = lanes.read(x + i);
      return value * value;
    });
    scales[row] = inverse_root(squares / static_cast<double>(size) + op.epsilon);
  }
  const float* weight = op.weight.as<float>();
  for (int64_t row = 0; row < rows.count; ++row) {
    const float* x = rows.x[row];
    float* out = rows.out[row];
    const Vec scale = splat(scales[row]);
    for_each_vector(size, [&](int64_t i, auto lanes) {
      lanes.write(lanes.read(x + i) * scale * lanes.read(weight + i), out + i);
    });
  }
}

}  // namespace

Step& layer_norm(const Op::LayerNorm& op, Planner& planner) {
  return plan_norm(op, planner, layer_norm_rows);
}

Step& rms_norm(const Op::RmsNorm& op, Planner& planner) {
  return plan_norm(op, planner, rms_norm_rows);
}

RUSHLIGHT_END_ISA
