// Softmax along a last dimension of any stride. A long, dense row fills vectors by itself. Other
// rows are laid side by side in a tile, one to a lane.
#include <cmath>

#include "runtime/cpu/elementwise/copy.h"
#include "runtime/cpu/elementwise/term_loops.h"
#include "runtime/cpu/lane_loop.h"
#include "runtime/cpu/simd/doubles.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/rows.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// A shorter row spends most of its time waiting for its maximum and its sum.
constexpr int64_t kMinRowAlone = 3 * kLanes;
// A tile has at most this many rows, and fewer where it would outgrow the first-level cache.
constexpr int64_t kMaxTileRows = 256;
constexpr int64_t kTileFloats = 8 * 1024;

void softmax_row(const float* x, float* out, int64_t size, bool is_log) {
  const float max = max_of_row(size, [=](int64_t i, auto lanes) { return lanes.read(x + i); });
  const double total = exponentiate_row(x, size, max, out);
  if (!is_log) return scale_row(out, size, static_cast<float>(1 / total));
  const Vec log_total = splat(static_cast<float>(std::log(total)));
  for_each_vector(size, [&](int64_t i, auto lanes) {
    lanes.write(lanes.read(x + i) - splat(max) - log_total, out + i);
  });
}

// In place, on `size` lines of `width` floats, which are whole vectors. Each column is a row of x.
void softmax_columns(float* tile, int64_t size, int64_t width, bool is_log) {
  float totals[kMaxTileRows];
  const int64_t end = size * width;
  for (int64_t column = 0; column < width; column += kLanes) {
    Vec max = splat(-INFINITY);
    for (int64_t i = column; i < end; i += width) max = at_least(max, load(tile + i));
    Widened total = {};
    for (int64_t i = column; i < end; i += width) {
      const Vec shifted = load(tile + i) - max;
      const Vec power = exp_in_range(shifted);
      store(is_log ? shifted : power, tile + i);
      total = {total.low + widened(power).low, total.high + widened(power).high};
    }
    store(narrowed(total.low, total.high), totals + column);
  }
  if (is_log) apply_in_place(ScalarOp::kLog, totals, width, 1, width);
  for (int64_t column = 0; column < width; column += kLanes) {
    const Vec total = load(totals + column);
    const Vec share = splat(1) / total;
    for (int64_t i = column; i < end; i += width) {
      store(is_log ? load(tile + i) - total : load(tile + i) * share, tile + i);
    }
  }
}

// An item is a band of rows along one loop of the nest.
class SoftmaxStep final : public Step {
 public:
  SoftmaxStep(const Op::Softmax& op, Planner& planner)
      : op_(op),
        size_(op.x.shape().back()),
        x_stride_(op.x.strides[op.x.rank - 1]),
        out_stride_(op.out.strides[op.x.rank - 1]),
        nest_({&op.x, &op.out}) {
    nest_.add_in_memory_order(~(1U << (op.x.rank - 1)));
    rows_ = remove_lane_loop(nest_, kLanes);
    goes_across_ = 2 * rows_.size > kLanes && (size_ < kMinRowAlone || !is_dense());
    if (goes_across_) {
      const int64_t cached = kTileFloats / std::max<int64_t>(size_, 1) / kLanes * kLanes;
      band_ = std::clamp<int64_t>(cached, kLanes, kMaxTileRows);
    }
    tile_ = planner.scratch.add<float>(size_ * (goes_across_ ? band_ : is_dense() ? 0 : 2));
    bands_ = ceil_div(rows_.size, band_);
    tasks = planner.ranges_of(nest_.count() * bands_);
  }

  void run(Range items, Scratch& scratch) const override {
    for (int64_t item = items.begin; item < items.end;) {
      const Offsets at = nest_.offsets(item / bands_);
      const Matrix<const float> x = {op_.x.as<float>() + at[0], x_stride_, rows_.strides[0]};
      const Matrix<float> out = {op_.out.as<float>() + at[1], out_stride_, rows_.strides[1]};
      for (int64_t first = item % bands_ * band_; first < rows_.size && item < items.end;
           first += band_, ++item) {
        run_band(x.from(0, first), out.from(0, first), std::min(band_, rows_.size - first),
                 tile_.in(scratch));
      }
    }
  }

 private:
  bool is_dense() const { return x_stride_ == 1 && out_stride_ == 1; }

  // A copy's inner loop goes along whichever way the target is dense.
  void copy_lines(Matrix<const float> from, Matrix<float> to, int64_t count) const {
    if (to.row_stride == 1 && to.column_stride != 1) {
      copy_matrix(from.transposed(), to.transposed(), count, size_);
    } else {
      copy_matrix(from, to, size_, count);
    }
  }

  // The `count` rows are the columns of these matrices.
  void run_band(Matrix<const float> x, Matrix<float> out, int64_t count, float* tile) const {
    if (goes_across_) {
      const int64_t width = round_up<int64_t>(count, kLanes);
      // Stale values in the spare lanes would do no harm, but could be slow.
      if (count < width) std::fill_n(tile, size_ * width, 0.0F);
      copy_lines(x, {tile, width, 1}, count);
      softmax_columns(tile, size_, width, op_.gives_log);
      copy_lines({tile, width, 1}, out, count);
    } else if (is_dense()) {
      softmax_row(x.data, out.data, size_, op_.gives_log);
    } else {
      copy_matrix({x.data, 0, x_stride_}, {tile, 0, 1}, 1, size_);
      softmax_row(tile, tile + size_, size_, op_.gives_log);
      copy_matrix({tile + size_, 0, 1}, {out.data, 0, out_stride_}, 1, size_);
    }
  }

  const Op::Softmax& op_;
  int64_t size_, x_stride_, out_stride_;
  LoopNest nest_;  // It lacks the loop over `rows_`.
  Loop rows_;
  bool goes_across_;
  int64_t band_ = 1;
  int64_t bands_;
  ScratchLayout::Part<float> tile_;
};

}  // namespace

Step& softmax(const Op::Softmax& op, Planner& planner) {
  return planner.make<SoftmaxStep>(op, planner);
}

RUSHLIGHT_END_ISA
