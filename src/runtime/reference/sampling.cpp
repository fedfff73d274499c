#include <algorithm>
#include <cmath>

#include "runtime/reference/kernels.h"
#include "runtime/reference/scalar_ops.h"

namespace rushlight::reference {
namespace {

// Moves `index` from a result to one of its taps along `dim`, and gives its weight. Empty if it is
// skipped.
std::optional<double> move_to_tap(const Op::Resample& op, int dim, int64_t tap, Index& index) {
  if (dim == 2 && op.rows == nullptr) return 1;
  const TensorView& positions = dim == 2 ? *op.rows : op.columns;
  const TensorView& weights = dim == 2 ? *op.row_weights : op.column_weights;
  const Index entry = {index[dim], tap};
  const int64_t position = load(positions, offset_of(positions, entry)).integer();
  if (op.skips && (position < 0 || position >= op.x.sizes[dim])) return std::nullopt;
  index[dim] = std::clamp<int64_t>(position, 0, op.x.sizes[dim] - 1);
  return load(weights, offset_of(weights, entry)).real();
}

// Coordinates are rounded to float32 at each step, as in PyTorch, since that decides which
// elements are read.
class SampledAxis {
 public:
  SampledAxis(const Op::GridSample& op, int64_t size) : op_(op), size_(static_cast<float>(size)) {}

  struct Neighbour {
    float at;
    double weight;
  };

  Neighbour neighbour(float point, int64_t tap) const {
    const float at = op_.frame == GridFrame::kEdges     ? ((point + 1) * size_ - 1) / 2
                     : op_.frame == GridFrame::kCentres ? (point + 1) * (size_ - 1) / 2
                                                        : point;
    if (op_.interpolation == Interpolation::kNearest) return {std::nearbyint(padded(at)), 1};
    if (op_.interpolation == Interpolation::kLinear) {
      const float whole = std::floor(padded(at));
      const double fraction = padded(at) - whole;
      return {whole + static_cast<float>(tap), tap == 0 ? 1 - fraction : fraction};
    }
    constexpr double kSlope = -0.75;
    const double x =
        std::abs(static_cast<double>(at - std::floor(at)) - static_cast<double>(tap - 1));
    return {padded(std::floor(at) + static_cast<float>(tap - 1)),
            x < 1 ? ((kSlope + 2) * x - (kSlope + 3)) * x * x + 1
                  : (((x - 5) * x + 8) * x - 4) * kSlope};
  }

  bool holds(float at) const { return at >= 0 && at < size_; }

 private:
  float padded(float at) const {
    if (op_.beyond == Beyond::kZeros) return at;
    if (op_.beyond == Beyond::kReflection) {
      const float mirror = op_.frame == GridFrame::kEdges ? -0.5F : 0;
      const float period = 2 * (op_.frame == GridFrame::kEdges ? size_ : size_ - 1);
      const float distance = std::abs(at - mirror);
      const float rest = distance - std::trunc(distance / period) * period;
      at = std::min(rest, period - rest) + mirror;
    }
    return at > 0 ? std::min(at, size_ - 1) : 0;
  }

  const Op::GridSample& op_;
  float size_;
};

}  // namespace

Status resample(const Op::Resample& op) {
  const int64_t taps[] = {op.rows != nullptr ? op.rows->sizes[1] : 1, op.columns.sizes[1]};
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    double sum = 0;
    for (Odometer tap(taps); !tap.done(); tap.advance()) {
      Index from = *at;
      const std::optional<double> down = move_to_tap(op, 2, tap[0], from);
      const std::optional<double> across = move_to_tap(op, 3, tap[1], from);
      if (down && across) sum += *down * *across * load(op.x, offset_of(op.x, from)).real();
    }
    store(op.out, offset_of(op.out, *at), Scalar::of_real(sum));
  }
  return {};
}

Status grid_sample(const Op::GridSample& op) {
  const int axes = op.x.rank - 2;
  Index taps{};
  taps.fill(taps_of(op.interpolation));
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    double sum = 0;
    for (Odometer tap({taps.data(), static_cast<size_t>(axes)}); !tap.done(); tap.advance()) {
      Index from = {at[0]};
      from[axes + 1] = at[2];
      double weight = 1;
      bool is_inside = true;
      for (int axis = 0; axis < axes; ++axis) {
        const int64_t size = op.x.sizes[axis + 1];
        const SampledAxis along(op, size);
        const int64_t point = offset_of(op.points, {at[0], at[1], axes - 1 - axis});
        const auto neighbour = along.neighbour(op.points.as<float>()[point], tap[axis]);
        weight *= neighbour.weight;
        is_inside &= along.holds(neighbour.at);
        if (is_inside) from[axis + 1] = std::min(static_cast<int64_t>(neighbour.at), size - 1);
      }
      sum += weight * (is_inside ? load(op.x, offset_of(op.x, from)).real() : 0);
    }
    store(op.out, offset_of(op.out, *at), Scalar::of_real(sum));
  }
  return {};
}

}  // namespace rushlight::reference
