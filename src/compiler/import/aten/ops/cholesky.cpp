// Cholesky's factorization, and the systems that triangular factors solve.
#include "compiler/import/aten/ops/loops.h"
#include "compiler/import/aten/ops/matrices.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/reductions.h"

namespace rushlight::aten {
namespace linalg {
namespace {

// The upper triangle U with U^T U = A. It reads only the upper triangle of `a`. The first element
// of the diagonal that is not positive shows where A stops being positive definite.
Value cholesky_factor(const Call& call, Value a, int depth = 0) {
  const SymInt& size = a.size(-1);
  if (const int64_t half = first_half(size, depth)) {
    const SymInt rest = size - half;
    const Value corner = cholesky_factor(call, columns(rows(a, 0, half), 0, half), depth + 1);
    const Value side =
        solve_lower(call, transposed(corner), columns(rows(a, 0, half), half, rest), depth + 1);
    const Value complement =
        columns(rows(a, half, rest), half, rest) - matmul(transposed(side), side);
    return concat({concat({corner, side}, column_dim(a)),
                   pad(cholesky_factor(call, complement, depth + 1), column_dim(a), half, 0, 0)},
                  row_dim(a));
  }
  const auto factor_row = [](const SymInt& i, const Values& now, const Values& read) {
    const Value left = rows(read[0], i) - matmul(transposed(columns(now[0], i)), now[0]);
    const Value root = sqrt(columns(left, i));
    const Value at = column_index(left);
    const Value factored = where(lt(at, i), 0, where(eq(at, i), root, left / root));
    return Values{update_slice(now[0], factored, row_dim(left), i)};
  };
  return repeat(call, size, {zero_matrices(a, size, size)}, {a}, factor_row)[0];
}

// `a` if the call's triangles are upper ones, and otherwise its transpose.
Value as_upper(const Call& call, Value a) { return call.flag("upper") ? a : transposed(a); }

// The op that ends in "_ex" also gives LAPACK's "info", and checks it only on request.
Values cholesky(Call& call) {
  const Value u = cholesky_factor(call, as_upper(call, call.self()));
  const Value has_failed = pad(~lt(0, diagonal_of(u)), row_dim(u), 1, 0, 0);
  const Value info = reshape(arg_reduce(Combiner::kMax, has_failed, row_dim(u)), batch_shape(u));
  if (!call.has("check_errors") || call.flag("check_errors")) {
    refuse_any(call, has_failed, "the matrix is not positive definite");
  }
  if (call.result_count() == 1) return {as_upper(call, u)};
  return {as_upper(call, u), cast(info, DType::kI32)};
}

Value solve_with_cholesky(const Call& call, Value factor, Value b) {
  const Value u = as_upper(call, factor);
  return solve_upper(call, u, solve_lower(call, transposed(u), b));
}

Value cholesky_inverse(Call& call) {
  const Value factor = call.self();
  refuse_any(call, eq(diagonal_of(factor), 0), "the matrix is singular");
  const Value inverse = solve_lower(call, transposed(as_upper(call, factor)),
                                    identity_matrices(factor, factor.size(-1), factor.size(-1)));
  return matmul(transposed(inverse), inverse);
}

// Its second result is a copy of A for each system.
Values triangular_solve(Call& call) {
  const Value given = call.tensor("A");
  Value a = call.flag("transpose") ? transposed(given) : given;
  if (call.flag("unitriangular")) a = where(eq(row_index(a), column_index(a)), 1, a);
  const auto solver = call.flag("upper") != call.flag("transpose") ? solve_upper : solve_lower;
  const Value x = solver(call, a, call.self(), 0);
  return {x, expand(given, joined(batch_shape(x), {a.size(-1), a.size(-1)}))};
}

}  // namespace
}  // namespace linalg

OpRows cholesky_ops() {
  return {
      {"linalg_cholesky(self, upper=False)", linalg::cholesky},
      {"linalg_cholesky_ex(self, upper=False, check_errors=False)", linalg::cholesky},
      {"cholesky_solve(self, input2, upper=False)",
       [](Call& c) { return linalg::solve_with_cholesky(c, c.tensor("input2"), c.self()); }},
      {"cholesky_inverse(self, upper=False)", linalg::cholesky_inverse},
      {"triangular_solve(self, A, upper=True, transpose=False, unitriangular=False)",
       linalg::triangular_solve},
  };
}

}  // namespace rushlight::aten
