// LU factors and triangular solves. Both work on a copy whose rows are whole vectors, and do most
// of their arithmetic in GEMMs.
#include "runtime/reference/linear_systems.h"

#include <algorithm>

#include "runtime/cpu/gemm/matrices.h"
#include "runtime/cpu/gemm/plain_gemm.h"
#include "runtime/cpu/gemm/small_systems.h"
#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/shared_kernels.h"
#include "runtime/cpu/simd/typed_vectors.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Rows of whole vectors.
template <class T>
struct PaddedRows {
  static constexpr int64_t kWidth = kLanesOf<T>;

  T* at(int64_t row, int64_t column = 0) const { return data + row * stride + column; }
  Matrix<const T> matrix(int64_t row = 0, int64_t column = 0) const {
    return {at(row, column), stride, 1};
  }

  RUSHLIGHT_INLINE void swap(int64_t first, int64_t second) const {
    for (int64_t i = 0; i < vectors * kWidth; i += kWidth) {
      const VectorOf<T> held = load_vector(at(first, i));
      store_vector(load_vector(at(second, i)), at(first, i));
      store_vector(held, at(second, i));
    }
  }

  // The spare lanes become zeros. A short row is stored whole, so that it can be loaded at once.
  RUSHLIGHT_INLINE void fill(Matrix<const T> from, int64_t rows, int64_t columns) const {
    if constexpr (std::is_same_v<T, float>) {
      if (vectors == 1 && from.column_stride == 1) {
        const FirstLanes lanes(columns);
        for (int64_t row = 0; row < rows; ++row) store(lanes.read(from.at(row, 0)), at(row));
        return;
      }
    }
    for (int64_t row = 0; row < rows; ++row)
      store_vector(VectorOf<T>{}, at(row, (vectors - 1) * kWidth));
    copy_elements(from, Matrix<T>{data, stride, 1}, rows, columns);
  }

  RUSHLIGHT_INLINE void drain(Matrix<T> to, int64_t rows, int64_t columns) const {
    if constexpr (std::is_same_v<T, float>) {
      if (vectors == 1 && to.column_stride == 1) {
        const FirstLanes lanes(columns);
        for (int64_t row = 0; row < rows; ++row) lanes.write(load(at(row)), to.at(row, 0));
        return;
      }
    }
    copy_elements(matrix(), to, rows, columns);
  }

  T* data;
  int64_t stride;
  int64_t vectors;
};

// Replaces x by the solution of a lower triangular system.
template <class T>
void substitute_forward(Matrix<const T> a, bool has_unit_diagonal, const PaddedRows<T>& x,
                        int64_t rows) {
  for (int64_t first = 0; first < rows; first += kTileRows) {
    const int64_t end = std::min(first + kTileRows, rows);
    if (first > 0) {
      multiply_plainly<T>({a.from(first, 0), x.data, x.stride, x.at(first), x.stride, end - first,
                           first, x.vectors, GemmUpdate::kSubtract});
    }
    for (int64_t i = first; i < end; ++i) {
      for (int64_t j = 0; j < x.vectors * x.kWidth; j += x.kWidth) {
        VectorOf<T> rest = load_vector(x.at(i, j));
        for (int64_t k = first; k < i; ++k)
          rest = multiply_add(splat_vector(-*a.at(i, k)), load_vector(x.at(k, j)), rest);
        store_vector(has_unit_diagonal ? rest : rest / *a.at(i, i), x.at(i, j));
      }
    }
  }
}

template <class T>
struct Elimination {
  static constexpr int64_t kWidth = kLanesOf<T>;

  // The columns of `count` vectors, starting from column `first`, to which all earlier steps have
  // been applied.
  void factor(int64_t first, int64_t count) const {  // NOLINT(misc-no-recursion)
    if (count == 1) return factor_panel(first);
    const int64_t middle = first + count / 2 * kWidth;
    const PaddedRows<T> right = {a.at(first, middle), a.stride, count - count / 2};
    factor(first, count / 2);
    substitute_forward(a.matrix(first, first), true, right, std::min(middle, rows) - first);
    if (middle >= rows) return;
    multiply_plainly<T>({a.matrix(middle, first), right.data, a.stride, a.at(middle, middle),
                         a.stride, rows - middle, middle - first, right.vectors,
                         GemmUpdate::kSubtract});
    factor(middle, right.vectors);
  }

  void factor_panel(int64_t first) const {
    for (int64_t j = first; j < std::min({first + kWidth, rows, columns}); ++j) {
      int64_t best = j;
      T pivot = *a.at(j, j);
      for (int64_t i = j + 1; i < rows; ++i) {  // Without a branch, which could not be predicted.
        const int64_t is_better = reference::is_better_pivot(*a.at(i, j), pivot);
        best += (i - best) & -is_better;
        pivot = *a.at(best, j);
      }
      *a.at(rows, j) = static_cast<T>(best);
      a.swap(j, best);
      const VectorOf<T> top = -load_vector(a.at(j, first));
      const auto lane = static_cast<T>(j - first);
      const T divisor = pivot == 0 ? 1 : pivot;
      for (int64_t i = j + 1; i < rows; ++i) {
        const VectorOf<T> row = load_vector(a.at(i, first));
        const VectorOf<T> multiple = splat_vector(*a.at(i, j) / divisor);
        const VectorOf<T> left = lane_numbers<T>() == lane ? multiple : row;
        store_vector(lane_numbers<T>() > lane ? multiply_add(multiple, top, row) : left,
                     a.at(i, first));
      }
    }
  }

  PaddedRows<T> a;  // With one more row, for the pivots.
  int64_t rows, columns;
};

template <class T>
Step& plan_lu(const Op::Lu& op, Planner& planner) {
  const int64_t rows = op.a.sizes[op.a.rank - 2];
  const int64_t columns = op.a.shape().back();
  const int64_t vectors = ceil_div(columns, kLanesOf<T>);
  // With an odd number of vectors, a column is spread over all the cache's sets.
  const int64_t stride = (vectors | 1) * kLanesOf<T>;
  const auto memory = planner.scratch.add<T>((rows + 1) * stride);
  LoopNest& batches = nest_of(planner, {&op.out, &op.a});
  batches.add_leading(op.a.rank - 2);
  return planner.step(
      planner.ranges_of(batches.count()), [=, &op, &batches](Range items, Scratch& scratch) {
        const Elimination<T> elimination = {{memory.in(scratch), stride, vectors}, rows, columns};
        const PaddedRows<T>& a = elimination.a;
        std::fill_n(a.at(rows), columns, T{0});
        batches.for_each(items, [&](const Offsets& at) {
          a.fill(matrix_of<const T>(op.a, at[1]), rows, columns);
          elimination.factor(0, vectors);
          a.drain(matrix_of<T>(op.out, at[0]), rows + 1, columns);
        });
      });
}

// An item is a strip of one system's columns. An upper triangle is a lower one in reverse order.
template <class T>
class TriangularSolve final : public Step {
 public:
  [[gnu::cold]] TriangularSolve(const Op::TriangularSolve& op, Planner& planner)
      : op_(op),
        rows_(op.a.shape().back()),
        columns_(op.b.shape().back()),
        width_(std::min(round_up(columns_, kLanesOf<T>), kTileVectors * kLanesOf<T>)),
        batches_({&op.out, &op.a, &op.b, op.pivots != nullptr ? op.pivots : &op.b}),
        memory_(planner.scratch.add<T>(rows_ * width_)) {
    batches_.add_leading(op.a.rank - 2);
    tasks = planner.ranges_of(ceil_div(columns_, width_) * batches_.count());
  }

  Status begin(Scratch& /*scratch*/) override { return reference::check_pivots(op_); }

  void run(Range items, Scratch& scratch) const override {
    const int64_t count = batches_.count();
    for (int64_t strip = items.begin / count; strip * count < items.end; ++strip) {
      const int64_t first = strip * width_;
      const int64_t width = std::min(width_, columns_ - first);
      const PaddedRows<T> x = {memory_.in(scratch), width_, ceil_div(width, kLanesOf<T>)};
      batches_.for_each({std::max<int64_t>(items.begin - strip * count, 0),
                         std::min(items.end - strip * count, count)},
                        [&](const Offsets& at) { solve(at, x, first, width); });
    }
  }

 private:
  template <class Element>
  Matrix<Element> in_order(Matrix<Element> x) const {
    return op_.is_upper ? Matrix<Element>{x.at(rows_ - 1, 0), -x.row_stride, x.column_stride} : x;
  }

  [[gnu::noinline]] void solve(const Offsets& at, const PaddedRows<T>& x, int64_t first,
                               int64_t width) const {
    const int64_t swaps = op_.pivots != nullptr ? op_.pivots->shape().back() : 0;
    const auto pivot = [&](int64_t i) {
      return op_.pivots->as<int64_t>()[at[3] + i * op_.pivots->strides[op_.pivots->rank - 1]];
    };
    x.fill(in_order(matrix_of<const T>(op_.b, at[2]).from(0, first)), rows_, width);
    for (int64_t i = 0; i < swaps && !op_.is_upper; ++i) x.swap(i, pivot(i));
    const Matrix<const T> a =
        in_order(in_order(matrix_of<const T>(op_.a, at[1])).transposed()).transposed();
    substitute_forward(a, op_.has_unit_diagonal, x, rows_);
    for (int64_t i = swaps - 1; i >= 0 && op_.is_upper; --i)
      x.swap(rows_ - 1 - i, rows_ - 1 - pivot(i));
    x.drain(in_order(matrix_of<T>(op_.out, at[0]).from(0, first)), rows_, width);
  }

  const Op::TriangularSolve& op_;
  int64_t rows_, columns_, width_;
  LoopNest batches_;
  ScratchLayout::Part<T> memory_;
};

}  // namespace

Step& lu(const Op::Lu& op, Planner& planner) {
#ifdef RUSHLIGHT_BORROWS
  return borrowed::lu(op, planner);
#else
  if (Step* small = plan_small_systems(op, planner)) return *small;
  return op.a.dtype == DType::kF32 ? plan_lu<float>(op, planner) : plan_lu<double>(op, planner);
#endif
}

Step& triangular_solve(const Op::TriangularSolve& op, Planner& planner) {
#ifdef RUSHLIGHT_BORROWS
  return borrowed::triangular_solve(op, planner);
#else
  if (Step* small = plan_small_systems(op, planner)) return *small;
  if (op.a.dtype == DType::kF32) return planner.make<TriangularSolve<float> >(op, planner);
  return planner.make<TriangularSolve<double> >(op, planner);
#endif
}

RUSHLIGHT_END_ISA
