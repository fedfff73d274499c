#include <algorithm>
#include <cfloat>
#include <cmath>

#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/rows.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// The passes are taken in turn for several rows, as many as stay in the first-level cache, and
// the statistics of those rows are worked out together, one to a lane.
constexpr int64_t kMaxRowsAtOnce = kLanes;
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
                        if (rows.count > 0) normalize(op, rows);
                      });
}

// Gathers the mean of some terms over each row into that row's lane.
class RowMeans {
 public:
  explicit RowMeans(int64_t size) : size_(size) {}

  template <class Term>
  RUSHLIGHT_INLINE void add_row(const Term& term) {
    if (size_ <= kSummedInFloats) {
      sums_[rows_++] = partial_sums(0, size_, term);
    } else {
      const auto mean = static_cast<float>(sum_row(size_, term) / static_cast<double>(size_));
      sums_[rows_++] = select(first_lanes(1), splat(mean), zeros());
    }
  }

  Vec means() {
    for (int64_t width = kLanes; width > 1; width /= 2) {
      sums_[rows_] = zeros();
      rows_ = ceil_div<int64_t>(rows_, 2);
      for (int64_t i = 0; i < rows_; ++i) sums_[i] = pair_sums(sums_[2 * i], sums_[2 * i + 1]);
    }
    return size_ <= kSummedInFloats ? sums_[0] / splat(static_cast<float>(size_)) : sums_[0];
  }

 private:
  Vec sums_[kMaxRowsAtOnce + 1];
  int64_t size_;
  int64_t rows_ = 0;
};

RUSHLIGHT_INLINE Vec inverse_root(Vec square, double epsilon) {
  return splat(1) / sqrt(square + splat(static_cast<float>(epsilon)));
}

// No float may be close enough to a mean that dwarfs the spread, so it is taken off in two steps.
void layer_norm_rows(const Op::Norm& op, const NormRows& rows) {
  const int64_t size = op.x.shape().back();
  float rough[kMaxRowsAtOnce], rest[kMaxRowsAtOnce], scales[kMaxRowsAtOnce];
  RowMeans values(size), deviations(size), squares(size);
  for (int64_t row = 0; row < rows.count; ++row)
    values.add_row([x = rows.x[row]](int64_t i, auto lanes) { return lanes.read(x + i); });
  store(values.means(), rough);
  for (int64_t row = 0; row < rows.count; ++row) {
    const auto deviation = [x = rows.x[row], mean = splat(rough[row])](int64_t i, auto lanes) {
      return lanes.read(x + i) - mean;
    };
    deviations.add_row(deviation);
    squares.add_row(
        [&](int64_t i, auto lanes) { return deviation(i, lanes) * deviation(i, lanes); });
  }
  const Vec rests = deviations.means();
  store(rests, rest);
  // Where the squares overflow, the variance is infinite and not NaN.
  const Vec excess = at_most(rests * rests, splat(FLT_MAX));
  store(inverse_root(at_least(squares.means() - excess, zeros()), op.epsilon), scales);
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
  RowMeans squares(size);
  for (int64_t row = 0; row < rows.count; ++row) {
    squares.add_row([x = rows.x[row]](int64_t i, auto lanes) {
      const auto value = lanes.read(x + i);
      return value * value;
    });
  }
  store(inverse_root(squares.means(), op.epsilon), scales);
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
