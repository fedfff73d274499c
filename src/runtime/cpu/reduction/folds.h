// The inner loops of reductions, for each dtype and combiner.
#pragma once

#include "format/attributes.h"
#include "runtime/cpu/elementwise/evaluator.h"

RUSHLIGHT_BEGIN_ISA

/// Totals a plane of elements whose columns are adjacent. Sums and products of floats are doubles.
struct Fold {
  using Loop = void (*)(const Plane& values, int64_t rows, int64_t columns, void* totals);

  DType total_type;
  void (*start)(void* totals, int64_t count);
  /// Joins each row to its total.
  Loop along;
  /// Joins each column to its total, in order of the rows.
  Loop across;
};

/// For float32, float64, int64 or bool, which has only a maximum and a minimum. A mean is summed.
const Fold& fold_for(DType dtype, Combiner combiner);

/// For float32. Each square is rounded before it is added.
const Fold& sum_of_squares();

RUSHLIGHT_END_ISA
