// A GEMM for any element type, on operands that are not in panels. Linear systems use it in place.
#pragma once

#include "runtime/cpu/elementwise/copy.h"

RUSHLIGHT_BEGIN_ISA

/// What becomes of the product. Only floats are subtracted.
enum class GemmUpdate : uint8_t { kAssign, kAdd, kSubtract };

/// The rows of the RHS and of the output are dense, and are `vectors` whole vectors long. Each
/// output takes its terms one by one in order of K, so no splitting changes it.
template <class T>
struct PlainGemm {
  Matrix<const T> lhs;
  const T* rhs;
  int64_t rhs_stride;
  T* out;
  int64_t out_stride;
  int64_t rows, depth, vectors;
  GemmUpdate update;
};

/// For float, double, uint32_t and uint64_t.
template <class T>
void multiply_plainly(const PlainGemm<T>& gemm);

RUSHLIGHT_END_ISA
