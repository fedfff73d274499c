// Non-maximum suppression. Each box that stays is compared with the later ones, one to a lane.
#include <algorithm>
#include <cmath>

#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

struct Boxes {
  Vec left, top, right, bottom;

  RUSHLIGHT_INLINE Vec area() const { return (right - left) * (bottom - top); }
};

// A NaN among the corners reaches the result through an area.
RUSHLIGHT_INLINE Vec intersection_over_union(const Boxes& a, const Boxes& b) {
  const Vec width = at_most(a.right, b.right) - at_least(a.left, b.left);
  const Vec height = at_most(a.bottom, b.bottom) - at_least(a.top, b.top);
  const Vec intersection = at_least(width, zeros()) * at_least(height, zeros());
  return intersection / (a.area() + b.area() - intersection);
}

// The largest float that is not above the threshold. The same floats exceed both.
float rounded_down(double threshold) {
  const auto nearest = static_cast<float>(threshold);
  return nearest > threshold ? std::nextafter(nearest, -HUGE_VALF) : nearest;
}

void suppress(const Op::Nms& op) {
  const int64_t count = op.out.sizes[0];
  const int64_t stride = op.boxes.strides[0];
  const Vec threshold = splat(rounded_down(op.threshold));
  float* stays = op.out.as<float>();
  std::fill_n(stays, count, 1.0F);
  for (int64_t best = 0; best < count; ++best) {
    if (stays[best] == 0) continue;
    const float* x = op.boxes.as<float>() + best;
    const Boxes kept = {splat(x[0]), splat(x[stride]), splat(x[2 * stride]), splat(x[3 * stride])};
    for_each_vector(count - best - 1, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
      const float* y = x + 1 + i;
      const Boxes later = {lanes.read(y), lanes.read(y + stride), lanes.read(y + 2 * stride),
                           lanes.read(y + 3 * stride)};
      float* flags = stays + best + 1 + i;
      const Mask overlaps = threshold < intersection_over_union(kept, later);
      lanes.write(select(overlaps, zeros(), lanes.read(flags)), flags);
    });
  }
}

}  // namespace

Step& nms(const Op::Nms& op, Planner& planner) {
  return planner.step({1, 1}, [&op](Range, Scratch&) { suppress(op); });
}

RUSHLIGHT_END_ISA
