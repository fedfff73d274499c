#include "runtime/cpu/gemm/small_systems.h"

#include <algorithm>

#include "runtime/cpu/gemm/matrices.h"
#include "runtime/cpu/lane_loop.h"
#include "runtime/cpu/simd/vector.h"
#include "runtime/reference/linear_systems.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Swapping rows by selection costs a matrix's area for each step, so larger ones go one by one.
constexpr int64_t kMaxSmallSide = 8;

// A run of systems along one loop of the batch.
struct SystemLanes {
  Offsets at;
  const Loop& loop;
  int64_t count;
};

// Matrices whose equal positions lie side by side. Spare lanes hold ones.
class LaneMatrices {
 public:
  LaneMatrices(int64_t rows, int64_t columns) : rows_(rows), columns_(columns) {}

  RUSHLIGHT_INLINE Vec get(int64_t row, int64_t column) const {
    return load(cells_[row * columns_ + column]);
  }
  RUSHLIGHT_INLINE void set(int64_t row, int64_t column, Vec value) {
    store(value, cells_[row * columns_ + column]);
  }

  // `x` is tensor number `place` of the nest.
  void read(const TensorView& x, int place, const SystemLanes& lanes) {
    if (lanes.count < kLanes) std::fill_n(cells_[0], rows_ * columns_ * kLanes, 1.0F);
    for_each_run(x, place, lanes, [&](Matrix<float> far, Matrix<float> near, int64_t length) {
      copy_elements(far, near, length, lanes.count);
    });
  }
  void write(const TensorView& x, int place, const SystemLanes& lanes) {
    for_each_run(x, place, lanes, [&](Matrix<float> far, Matrix<float> near, int64_t length) {
      copy_elements(near.transposed(), far.transposed(), lanes.count, length);
    });
  }

  // In each lane, swaps `row` with the one that `others` names.
  void swap_rows(int64_t row, Vec others) {
    for (int64_t i = 0; i < rows_; ++i) {
      const Mask is_other = others == splat(static_cast<float>(i));
      for (int64_t column = 0; column < columns_; ++column) {
        const Vec own = get(row, column), other = get(i, column);
        set(row, column, select(is_other, other, own));
        set(i, column, select(is_other, own, other));
      }
    }
  }

  // Takes `factor` times row `source` from `row`, from column `first` on.
  RUSHLIGHT_INLINE void subtract_row(int64_t row, Vec factor, int64_t source, int64_t first) {
    for (int64_t i = first; i < columns_; ++i)
      set(row, i, mul_add(factor * splat(-1), get(source, i), get(row, i)));
  }

  // The row is not filled in, and takes no part in earlier swaps.
  void add_row() { ++rows_; }

 private:
  // A run is a row, or all rows if they follow each other.
  void for_each_run(const TensorView& x, int place, const SystemLanes& lanes, const auto& copy) {
    const Matrix<float> first = matrix_of<float>(x, lanes.at[place]);
    const int64_t height = first.row_stride == columns_ * first.column_stride ? rows_ : 1;
    for (int64_t row = 0; row < rows_; row += height) {
      copy(Matrix<float>{first.at(row, 0), first.column_stride, lanes.loop.strides[place]},
           Matrix<float>{cells_[row * columns_], kLanes, 1}, height * columns_);
    }
  }

  alignas(kAlignment) float cells_[(kMaxSmallSide + 1) * kMaxSmallSide][kLanes];
  int64_t rows_, columns_;
};

void process_lanes(const Op::Lu& op, const SystemLanes& lanes) {
  const int64_t rows = op.a.sizes[op.a.rank - 2];
  const int64_t columns = op.a.shape().back();
  LaneMatrices a(rows, columns);
  a.read(op.a, 1, lanes);
  for (int64_t j = 0; j < columns; ++j) {
    Vec best = splat(j < rows ? static_cast<float>(j) : 0);
    if (j < rows) {
      Vec largest = abs(a.get(j, j));
      for (int64_t i = j + 1; i < rows; ++i) {  // As `is_better_pivot` has it.
        const Vec size = select(largest == largest, abs(a.get(i, j)), zeros());
        const Mask stays = size <= select(largest == largest, largest, zeros());
        best = select(stays, best, splat(static_cast<float>(i)));
        largest = select(stays, largest, size);
      }
      a.swap_rows(j, best);
      const Vec divisor = select(largest == zeros(), splat(1), a.get(j, j));
      for (int64_t i = j + 1; i < rows; ++i) {
        a.set(i, j, a.get(i, j) / divisor);
        a.subtract_row(i, a.get(i, j), j, j + 1);
      }
    }
    a.set(rows, j, best);
  }
  a.add_row();
  a.write(op.out, 0, lanes);
}

void process_lanes(const Op::TriangularSolve& op, const SystemLanes& lanes) {
  const int64_t rows = op.a.shape().back();
  const int64_t columns = op.b.shape().back();
  LaneMatrices a(rows, rows), x(rows, columns);
  a.read(op.a, 1, lanes);
  x.read(op.b, 2, lanes);
  const int64_t swaps = op.pivots != nullptr ? op.pivots->shape().back() : 0;
  const auto swap = [&](int64_t step) {
    const int64_t* pivots =
        op.pivots->as<int64_t>() + lanes.at[3] + step * op.pivots->strides[op.pivots->rank - 1];
    float others[kLanes] = {};
    for (int64_t i = 0; i < lanes.count; ++i)
      others[i] = static_cast<float>(pivots[i * lanes.loop.strides[3]]);
    x.swap_rows(step, load(others));
  };
  const auto row_of = [&](int64_t step) { return op.is_upper ? rows - 1 - step : step; };
  for (int64_t i = 0; i < swaps && !op.is_upper; ++i) swap(i);
  for (int64_t step = 0; step < rows; ++step) {
    const int64_t row = row_of(step);
    for (int64_t i = 0; i < columns && !op.has_unit_diagonal; ++i)
      x.set(row, i, x.get(row, i) / a.get(row, row));
    for (int64_t later = step + 1; later < rows; ++later)
      x.subtract_row(row_of(later), a.get(row_of(later), row), row, 0);
  }
  for (int64_t i = swaps - 1; i >= 0 && op.is_upper; --i) swap(i);
  x.write(op.out, 0, lanes);
}

// `batches` has no loops yet. An item is a vector of systems.
Step* plan_lanes(const auto& op, int64_t side, LoopNest& batches, Planner& planner,
                 const auto&... begin) {
  if (op.a.dtype != DType::kF32 || op.a.element_count() == 0 || side > kMaxSmallSide)
    return nullptr;
  batches.add_leading(op.a.rank - 2);
  const Loop& loop = planner.make<Loop>(remove_lane_loop(batches, kLanes));
  if (2 * loop.size < kLanes) return nullptr;
  const int64_t vectors = ceil_div<int64_t>(loop.size, kLanes);
  const auto run = [&op, &batches, &loop, vectors](Range items, Scratch&) {
    for (int64_t item = items.begin; item < items.end; ++item) {
      const int64_t first = item % vectors * kLanes;
      Offsets at = batches.offsets(item / vectors);
      for (size_t i = 0; i < at.size(); ++i) at[i] += first * loop.strides[i];
      process_lanes(op, {at, loop, std::min<int64_t>(kLanes, loop.size - first)});
    }
  };
  return &planner.step(planner.ranges_of(batches.count() * vectors), run, begin...);
}

int64_t longer_side(const TensorView& x) { return std::max(x.sizes[x.rank - 2], x.shape().back()); }

}  // namespace

Step* plan_small_systems(const Op::Lu& op, Planner& planner) {
  return plan_lanes(op, longer_side(op.a), nest_of(planner, {&op.out, &op.a}), planner);
}

Step* plan_small_systems(const Op::TriangularSolve& op, Planner& planner) {
  const TensorView* pivots = op.pivots != nullptr ? op.pivots : &op.b;
  return plan_lanes(op, longer_side(op.b), nest_of(planner, {&op.out, &op.a, &op.b, pivots}),
                    planner, [&op](Scratch&) { return reference::check_pivots(op); });
}

RUSHLIGHT_END_ISA
