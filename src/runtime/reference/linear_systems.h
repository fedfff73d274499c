// The rules of `lu` and `triangular_solve` that their tuned kernels share.
#pragma once

#include <cmath>

#include "runtime/kernel.h"

namespace rushlight::reference {

/// The pivot is the first NaN, or else the first of the largest magnitudes.
template <class T>
bool is_better_pivot(T next, T best) {
  const bool is_larger = !(std::abs(next) <= std::abs(best));
  const bool can_lose = !std::isnan(best);
  return is_larger & can_lose;  // `&&` would branch.
}

/// Fails if a pivot is not one of the rows.
Status check_pivots(const Op::TriangularSolve& op);

}  // namespace rushlight::reference
