#pragma once

#include <cstdint>

#include "runtime/cpu/simd/target.h"
#include "rushlight/tensor.h"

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

/// The same, for elements of any type.
struct Plane {
  void* data;
  int64_t row_stride;
  int64_t column_stride;
};

/// The plane that starts `offset` elements into `tensor`.
inline Plane plane_of(const TensorView& tensor, int64_t offset, int64_t row_stride,
                      int64_t column_stride) {
  return {tensor.as<std::byte>() + offset * size_of(tensor.dtype), row_stride, column_stride};
}

/// Copies elements of `dtype` between any strides.
void copy_plane(const Plane& from, const Plane& to, DType dtype, int64_t rows, int64_t columns);
/// The same for floats, or any elements of four bytes.
void copy_matrix(Matrix<const float> from, Matrix<float> to, int64_t rows, int64_t columns);

/// Packs `depth` rows into panels that are `depth` long, with zeros in the last one's spare
/// columns.
void pack_panels(Matrix<const float> from, int64_t depth, int64_t columns, float* panels);

RUSHLIGHT_END_ISA
