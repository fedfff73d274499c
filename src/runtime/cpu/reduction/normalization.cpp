#include <cmath>

#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/rows.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Calls `function(x, out, size)` for each row, which takes about `cost` cycles a vector.
template <class Function>
Status for_each_row(const Call& call, int64_t cost, const Function& function) {
  const TensorView& x = call.inputs[0];
  const TensorView& out = call.outputs[0];
  const int64_t size = x.sizes[x.rank - 1];
  LoopNest rows({&out, &x});
  rows.add_in_memory_order(~(1U << (x.rank - 1)));
  const Workers workers(call, rows.count() * (size * cost / kLanes + 50));
  workers.for_ranges(rows.count(), [&](int64_t begin, int64_t end, std::byte*) {
    rows.for_each(begin, end, [&](const Offsets& at) {
      function(x.as<const float>() + at[1], out.as<float>() + at[0], size);
    });
  });
  return {};
}

void softmax_row(const float* x, float* out, int64_t size, bool is_log) {
  const float peak = max_of_row(size, [=](int64_t i, auto lanes) { return lanes.read(x + i); });
  const double total = exponentiate_row(x, size, peak, out);
  if (!is_log) return scale_row(out, size, static_cast<float>(1 / total));
  const Vec log_total = splat(static_cast<float>(std::log(total)));
  for_each_vector(size, [&](int64_t i, auto lanes) {
    lanes.write(lanes.read(x + i) - splat(peak) - log_total, out + i);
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

Status softmax(const Call& call) {
  return for_each_row(call, 8, [&](const float* x, float* out, int64_t size) {
    softmax_row(x, out, size, call.integers[0] != 0);
  });
}

Status layer_norm(const Call& call) {
  return for_each_row(call, 5, [&](const float* x, float* out, int64_t size) {
    layer_norm_row(x, out, size, call.inputs[1].as<float>(), call.inputs[2].as<float>(),
                   call.reals[0]);
  });
}

Status rms_norm(const Call& call) {
  return for_each_row(call, 3, [&](const float* x, float* out, int64_t size) {
    rms_norm_row(x, out, size, call.inputs[1].as<float>(), call.reals[0]);
  });
}

RUSHLIGHT_END_ISA
