// The rules of `lu` and `triangular_solve` that their tuned kernels share.
#pragma once

#include <cmath>

#include "runtime/kernel.h"

namespace rushlight::reference {

/// The pivot is the first NaN, or else the first of the largest magnitudes.
template <class T>
bool is_better_pivot(T next, T best) {
  return !(std::abs(next) <= std::abs(best)) & !std::isnan(best);
}

/// Fails if a pivot is not one of the rows.
Status check_pivots(const Op::TriangularSolve& op);

}  // namespace rushlight::reference
