// Each element is written once, from a sum in double over those that are already known.
#include "runtime/reference/linear_systems.h"

#include <algorithm>
#include <cmath>

#include "runtime/reference/kernels.h"
#include "runtime/reference/scalar_ops.h"

namespace rushlight::reference {
namespace {

// One matrix of a batch.
class Matrix {
 public:
  Matrix(const TensorView& tensor, const Index& batch)
      : tensor_(tensor), start_(offset_of(tensor, batch)) {}

  double operator()(int64_t i, int64_t j) const { return load(tensor_, offset(i, j)).real(); }
  void set(int64_t i, int64_t j, double value) const {
    store(tensor_, offset(i, j), Scalar::of_real(value));
  }

  void copy(const Matrix& from, int64_t rows) const {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < tensor_.shape().back(); ++j) set(i, j, from(i, j));
    }
  }
  void swap_rows(int64_t first, int64_t second) const {
    for (int64_t j = 0; j < tensor_.shape().back(); ++j) {
      const double held = (*this)(first, j);
      set(first, j, (*this)(second, j));
      set(second, j, held);
    }
  }

 private:
  int64_t offset(int64_t i, int64_t j) const {
    return start_ + i * tensor_.strides[tensor_.rank - 2] + j * tensor_.strides[tensor_.rank - 1];
  }

  const TensorView& tensor_;
  int64_t start_;
};

Odometer batches_of(const TensorView& x) { return Odometer(x.shape().first(x.rank - 2)); }

// Element (i, j) of x, less that of the product of a and x over the terms from `begin` to `end`.
double eliminated(const Matrix& a, const Matrix& x, int64_t i, int64_t j, int64_t begin,
                  int64_t end) {
  double rest = x(i, j);
  for (int64_t k = begin; k < end; ++k) rest -= a(i, k) * x(k, j);
  return rest;
}

void factor_column(const Matrix& a, int64_t rows, int64_t j) {
  for (int64_t i = 0; i < rows; ++i) a.set(i, j, eliminated(a, a, i, j, 0, std::min(i, j)));
  a.set(rows, j, 0);
  if (j >= rows) return;
  int64_t best = j;
  for (int64_t i = j + 1; i < rows; ++i) {
    if (is_better_pivot(a(i, j), a(best, j))) best = i;
  }
  a.set(rows, j, static_cast<double>(best));
  a.swap_rows(j, best);
  for (int64_t i = j + 1; i < rows && a(j, j) != 0; ++i) a.set(i, j, a(i, j) / a(j, j));
}

void substitute(const Op::TriangularSolve& op, const Matrix& a, const Matrix& x) {
  const int64_t rows = op.a.shape().back();
  for (int64_t step = 0; step < rows; ++step) {
    const int64_t i = op.is_upper ? rows - 1 - step : step;
    const int64_t begin = op.is_upper ? i + 1 : 0;
    for (int64_t j = 0; j < op.out.shape().back(); ++j) {
      const double rest = eliminated(a, x, i, j, begin, begin + step);
      x.set(i, j, op.has_unit_diagonal ? rest : rest / a(i, i));
    }
  }
}

}  // namespace

Status check_pivots(const Op::TriangularSolve& op) {
  if (op.pivots == nullptr) return {};
  const int64_t rows = op.a.shape().back();
  const int last = op.pivots->rank - 1;
  for (Odometer at = Odometer::lines(*op.pivots, last); !at.done(); at.advance()) {
    const int64_t start = offset_of(*op.pivots, *at);
    for (int64_t i = 0; i < op.pivots->sizes[last]; ++i) {
      const int64_t pivot = op.pivots->as<int64_t>()[start + i * op.pivots->strides[last]];
      if (pivot < 0 || pivot >= rows) return index_error(pivot, last, rows);
    }
  }
  return {};
}

Status lu(const Op::Lu& op) {
  const int64_t rows = op.a.sizes[op.a.rank - 2];
  for (Odometer at = batches_of(op.out); !at.done(); at.advance()) {
    const Matrix a(op.out, *at);
    a.copy({op.a, *at}, rows);
    for (int64_t j = 0; j < op.a.shape().back(); ++j) factor_column(a, rows, j);
  }
  return {};
}

Status triangular_solve(const Op::TriangularSolve& op) {
  RUSHLIGHT_TRY(check_pivots(op));
  const int64_t swaps = op.pivots == nullptr ? 0 : op.pivots->shape().back();
  for (Odometer at = batches_of(op.out); !at.done(); at.advance()) {
    const Matrix x(op.out, *at);
    const auto swap = [&](int64_t i) {
      const TensorView& pivots = *op.pivots;
      x.swap_rows(
          i, pivots.as<int64_t>()[offset_of(pivots, *at) + i * pivots.strides[pivots.rank - 1]]);
    };
    x.copy({op.b, *at}, op.a.shape().back());
    for (int64_t i = 0; i < swaps && !op.is_upper; ++i) swap(i);
    substitute(op, {op.a, *at}, x);
    for (int64_t i = swaps - 1; i >= 0 && op.is_upper; --i) swap(i);
  }
  return {};
}

}  // namespace rushlight::reference
