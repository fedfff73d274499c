// Evaluates an expression a tile at a time: each term runs as one vector loop over a few hundred
// elements, which stay in the first-level cache.
#pragma once

#include <array>
#include <span>

#include "runtime/cpu/simd/target.h"
#include "runtime/cpu/step.h"

RUSHLIGHT_BEGIN_ISA

/// Rows and columns of one operand. Strides count elements.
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

class Evaluator {
 public:
  Evaluator(const Op::Formula& formula, ScratchLayout& layout);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;

  /// The output may be the very same plane as an input. A division by zero is noted in `scratch`.
  void run(const Plane* inputs, const Plane& out, int64_t rows, int64_t columns,
           Scratch& scratch) const;

 private:
  union {  // Clearing all of these would be much of a small step's time.
    Term storage_[kMaxTerms];
  };
  ExpressionView terms_;  // Terms that read no input are folded to constants.
  ScratchLayout::Part<int64_t> registers_;
};

RUSHLIGHT_END_ISA
