// The matrices of a batched tensor, and dense copies of them.
#pragma once

#include "runtime/cpu/elementwise/copy.h"
#include "runtime/cpu/elementwise/evaluator.h"

RUSHLIGHT_BEGIN_ISA

/// The matrix of the last two dimensions that starts `offset` elements into `tensor`.
template <class T>
Matrix<T> matrix_of(const TensorView& tensor, int64_t offset) {
  return {tensor.as<T>() + offset, tensor.strides[tensor.rank - 2],
          tensor.strides[tensor.rank - 1]};
}

/// As `copy_matrix`, for elements of four or eight bytes.
template <class From, class To>
void copy_elements(Matrix<From> from, Matrix<To> to, int64_t rows, int64_t columns) {
  copy_plane({const_cast<To*>(from.data), from.row_stride, from.column_stride},
             {to.data, to.row_stride, to.column_stride},
             sizeof(To) == sizeof(float) ? DType::kF32 : DType::kF64, rows, columns);
}

RUSHLIGHT_END_ISA
