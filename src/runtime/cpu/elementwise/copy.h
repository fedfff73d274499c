#pragma once

#include <cstdint>

#include "runtime/cpu/simd/target.h"

RUSHLIGHT_BEGIN_ISA

/// Rows and columns of elements. Strides count elements.
template <class T>
struct Matrix {
  T* data;
  int64_t row_stride;
  int64_t column_stride;

  T* at(int64_t row, int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }
  Matrix from(int64_t row, int64_t column) const {
    return {at(row, column), row_stride, column_stride};
  }
  Matrix transposed() const { return {data, column_stride, row_stride}; }
};

/// Copies between any strides, with vector transposes where they fit.
void copy_matrix(Matrix<const float> from, Matrix<float> to, int64_t rows, int64_t columns);

/// Packs `depth` rows into panels that are `depth` long, with zeros in the last one's spare
/// columns.
void pack_panels(Matrix<const float> from, int64_t depth, int64_t columns, float* panels);

RUSHLIGHT_END_ISA
