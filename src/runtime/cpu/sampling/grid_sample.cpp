// Grid sampling. The taps of a block of points are found one point to a lane, and are then summed
// one channel to a lane.
#include <algorithm>
#include <cmath>

#include "runtime/cpu/sampling/taps.h"
#include "runtime/cpu/simd/functions.h"
#include "runtime/cpu/simd/integers.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

constexpr int kPoints = 32;
constexpr int kMaxNeighbours = taps_of(Interpolation::kCubic);

// A tap of each point. An offset counts from the lowest address, and is negative outside the image.
struct PointTaps {
  int64_t offsets[kPoints];
  float weights[kPoints];
};

// A NaN becomes 0.
RUSHLIGHT_INLINE Vec clipped(Vec at, float size) {
  return select(zeros() < at, at_most(at, splat(size - 1)), zeros());
}

RUSHLIGHT_INLINE Vec padded(const Op::GridSample& op, Vec at, float size) {
  if (op.beyond == Beyond::kZeros) return at;
  if (op.beyond == Beyond::kReflection) {
    const bool has_edges = op.frame == GridFrame::kEdges;
    const Vec mirror = splat(has_edges ? -0.5F : 0);
    const Vec period = splat(2 * (has_edges ? size : size - 1));
    const Vec distance = abs(at - mirror);
    const Vec rest = distance - floor(distance / period) * period;
    at = minimum(rest, period - rest) + mirror;
  }
  return clipped(at, size);
}

// Keys' kernel with a slope of -0.75, at a distance that is below 1 or else from 1 to 2.
RUSHLIGHT_INLINE Vec cubic_weight(Vec x, bool is_near) {
  if (is_near) return mul_add(mul_add(x, splat(1.25F), splat(-2.25F)) * x, x, splat(1));
  return (x - splat(1)) * (x - splat(2)) * (x - splat(2)) * splat(-0.75F);
}

// The neighbours of each coordinate along dimension `dim` of the image.
void find_neighbours(const Op::GridSample& op, int dim, const float* coordinates,
                     PointTaps* neighbours) {
  constexpr int64_t kOutside = INT64_MIN / 4;  // The sum of three is still negative.
  const auto size = static_cast<float>(op.x.sizes[dim]);
  const auto last = static_cast<int32_t>(op.x.sizes[dim] - 1);
  const int64_t stride = op.x.strides[dim];
  const int64_t lowest = std::min<int64_t>(stride * last, 0);
  const bool is_cubic = op.interpolation == Interpolation::kCubic;
  const bool is_nearest = op.interpolation == Interpolation::kNearest;
  const int count = taps_of(op.interpolation);
  int32_t indices[kMaxNeighbours][kPoints];
  for (int i = 0; i < kPoints; i += kLanes) {
    Vec at = load(coordinates + i);
    if (op.frame != GridFrame::kIndices) {
      const float edges = op.frame == GridFrame::kEdges ? 1 : 0;
      at = ((at + splat(1)) * splat(size - 1 + edges) - splat(edges)) * splat(0.5F);
    }
    if (!is_cubic) at = padded(op, at, size);
    const Vec whole = is_nearest ? round(at) : floor(at);
    const Vec fraction = at - whole;
    for (int tap = 0; tap < count; ++tap) {
      Vec place = whole + splat(static_cast<float>(is_cubic ? tap - 1 : tap));
      Vec weight = is_nearest ? splat(1) : tap == 0 ? splat(1) - fraction : fraction;
      if (is_cubic) {
        place = padded(op, place, size);
        weight =
            cubic_weight(abs(fraction - splat(static_cast<float>(tap - 1))), tap == 1 || tap == 2);
      }
      const Vec inside = clipped(place, size);
      store_ints(to_ints(select(inside == place, inside, splat(-1))), indices[tap] + i);
      store(weight, neighbours[tap].weights + i);
    }
  }
  for (int tap = 0; tap < count; ++tap) {
    for (int i = 0; i < kPoints; ++i) {
      const int64_t offset = std::min(indices[tap][i], last) * stride - lowest;
      neighbours[tap].offsets[i] = indices[tap][i] < 0 ? kOutside : offset;
    }
  }
}

// Each of the first `count` taps gives way to one for each neighbour.
void cross_taps(PointTaps* taps, int count, const PointTaps* __restrict neighbours, int each) {
  for (int tap = count - 1; tap >= 0; --tap) {
    const PointTaps outer = taps[tap];
    for (int j = 0; j < each; ++j) {
      PointTaps& crossed = taps[tap * each + j];
      for (int i = 0; i < kPoints; ++i) {
        crossed.weights[i] = outer.weights[i] * neighbours[j].weights[i];
        crossed.offsets[i] = outer.offsets[i] + neighbours[j].offsets[i];
      }
    }
  }
}

void sample_block(const Op::GridSample& op, int64_t batch, int64_t first, PointTaps* taps) {
  const TensorView& x = op.x;
  const TensorView& points = op.points;
  const int axes = x.rank - 2;
  const int each = taps_of(op.interpolation);
  const int64_t size = std::min<int64_t>(kPoints, points.sizes[1] - first);
  float coordinates[3][kPoints];
  if (size < kPoints) std::fill_n(coordinates[0], 3 * kPoints, 0.0F);
  copy_matrix({points.as<float>() + batch * points.strides[0] + first * points.strides[1],
               points.strides[2], points.strides[1]},
              {coordinates[0], kPoints, 1}, axes, size);

  const float* image = x.as<float>() + batch * x.strides[0];
  int count = 1;
  for (int dim = 1; dim <= axes; ++dim, count *= each) {
    PointTaps neighbours[kMaxNeighbours];
    find_neighbours(op, dim, coordinates[axes - dim], dim == 1 ? taps : neighbours);
    if (dim > 1) cross_taps(taps, count, neighbours, each);
    image += std::min<int64_t>(x.strides[dim] * (x.sizes[dim] - 1), 0);
  }
  const Taps all = {{taps->offsets, 1, sizeof(PointTaps) / sizeof(int64_t)},
                    {taps->weights, 1, sizeof(PointTaps) / sizeof(float)},
                    count,
                    INT64_MAX,
                    true};
  float* out = op.out.as<float>() + batch * op.out.strides[0] + first * op.out.strides[1];
  sum_taps({image, 0, 1}, all, size, op.out.sizes[2], out, op.out.strides[1]);
  // A weight that is NaN spoils its sum even from outside the image, where taps were skipped.
  Vec total = zeros();
  for (int i = 0; i < kPoints; i += kLanes) total = total + load(taps->weights + i);
  if (!std::isnan(sum_of_lanes(total))) return;
  for (int64_t i = 0; i < size; ++i) {
    if (!std::isnan(taps->weights[i])) continue;
    std::fill_n(out + i * op.out.strides[1], op.out.sizes[2], taps->weights[i]);
  }
}

}  // namespace

Step& grid_sample(const Op::GridSample& op, Planner& planner) {
  const auto taps = planner.scratch.add<PointTaps>(int64_t{1} << 2 * (op.x.rank - 2));
  const int64_t blocks = ceil_div<int64_t>(op.out.sizes[1], kPoints);
  return planner.step(planner.ranges_of(op.out.sizes[0] * blocks),
                      [&op, taps, blocks](Range items, Scratch& scratch) {
                        for (int64_t i = items.begin; i < items.end; ++i)
                          sample_block(op, i / blocks, i % blocks * kPoints, taps.in(scratch));
                      });
}

RUSHLIGHT_END_ISA
