// What the matrix factorizations share. Each function takes matrices with any leading dimensions.
//
// A factorization is a loop over rows. A large matrix of a fixed size is first halved, again and
// again, so that nearly all of its work is in matrix products.
#pragma once

#include "compiler/import/aten/ops/common.h"

namespace rushlight::aten::linalg {

inline int row_dim(Value a) { return a.rank() - 2; }
inline int column_dim(Value a) { return a.rank() - 1; }
inline Value rows(Value a, const SymInt& start, const SymInt& count = 1) {
  return slice(a, row_dim(a), start, count);
}
inline Value columns(Value a, const SymInt& start, const SymInt& count = 1) {
  return slice(a, column_dim(a), start, count);
}
inline Value transposed(Value a) { return transpose(a, row_dim(a), column_dim(a)); }
inline Shape batch_shape(Value a) { return part_of(a.shape(), 0, row_dim(a)); }
/// These two broadcast against `a`.
inline Value row_index(Value a) { return unsqueeze(iota(a.graph(), a.size(-2)), 1); }
inline Value column_index(Value a) { return iota(a.graph(), a.size(-1)); }

/// Matrices with the dtype and the leading dimensions of `like`.
Value zero_matrices(Value like, const SymInt& height, const SymInt& width);
Value identity_matrices(Value like, const SymInt& height, const SymInt& width);
Value upper_triangle(Value a);
/// Of square matrices, as a column.
Value diagonal_of(Value a);
/// The product of each row of `a` with that of `b`, as a column. Either may have just one row.
Value row_products(Value a, Value b);
/// The largest element of each row, or 0 if it has none, as a column.
Value row_maxima(Value a);

/// How many of `size` rows go in the first half, or 0 if they are to be one loop. They are what is
/// left after `depth` halvings, which are limited so that the program does not grow with the size.
int64_t first_half(const SymInt& size, int depth);

/// X such that A X = B. It reads only the lower triangle of `a`, or the upper.
Value solve_lower(const Call& call, Value a, Value b, int depth = 0);
Value solve_upper(const Call& call, Value a, Value b, int depth = 0);

/// A = Q R as LAPACK gives it, but transposed: row j of `packed` is column j of R up to the
/// diagonal, and after that a vector v whose element j is an implied 1. Q is the product of the
/// reflections I - tau v v^T.
struct Householder {
  Value packed;
  Value tau;  ///< A column.

  /// The first rows of R, one for each reflection.
  Value r() const;
  /// `c` times Q, or with `transposes` times its transpose.
  Value multiply(const Call& call, Value c, bool transposes, int depth = 0) const;
};

/// Factors the transpose of `a`.
Householder householder_of_rows(const Call& call, Value a, int depth = 0);

}  // namespace rushlight::aten::linalg
