// Inverses, determinants and solutions for small matrices, such as those of cameras. Gaussian
// elimination is unrolled into elementwise steps, each of which works on the whole batch.
#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

using enum Combiner;

// Each row adds a few steps to the program.
constexpr int64_t kMaxUnrolledRows = 64;

int64_t step_count(Value a) {
  if (a.rank() < 2) fail("expected matrices, found {}", to_string(a.type()));
  const SymInt count = min(a.size(-2), a.size(-1));
  if (!count.is_constant() || count.value() > kMaxUnrolledRows) {
    fail("expected matrices of a fixed size of at most {}, found {}", kMaxUnrolledRows,
         to_string(a.type()));
  }
  return count.value();
}

Value row_numbers(Value a) { return unsqueeze(iota(a.graph(), a.size(-2)), 1); }
Value column_numbers(Value a) { return iota(a.graph(), a.size(-1)); }
Value row(Value a, int64_t i) { return slice(a, a.rank() - 2, i, 1); }
Value column(Value a, int64_t i) { return slice(a, a.rank() - 1, i, 1); }
Value turned(Value a) { return transpose(a, a.rank() - 2, a.rank() - 1); }
Shape batch_of(Value a) { return part_of(a.shape(), 0, a.rank() - 2); }

Value identity(Value like, const SymInt& size) {
  const Value numbers = iota(like.graph(), size);
  return expand(cast(eq(unsqueeze(numbers, 1), numbers), like.dtype()),
                joined(batch_of(like), {size, size}));
}

// `other` holds a row number for each matrix.
Value swap_rows(Value a, int64_t i, Value other) {
  const Value own = row_numbers(a);
  const Value sources = where(eq(own, i), other, where(eq(own, other), i, own));
  return gather(a, a.rank() - 2, expand(sources, a.shape()));
}

// A = P L U, as LAPACK stores it.
struct Factors {
  Value packed;  // U, and below its diagonal L, whose own diagonal is ones.
  Value pivots;  // [..., 1, K]. Step i swapped row i with this one, counted from 0.

  Value diagonal() const {
    const Value only = where(eq(row_numbers(packed), column_numbers(packed)), packed, 0);
    return slice(reduce(kSum, only, {only.rank() - 2}), only.rank() - 1, 0, step_count(packed));
  }
  // The transpose of P times `b`, or with `undoes` P itself.
  Value permute_rows(Value b, bool undoes) const {
    for (int64_t step = 0, count = step_count(packed); step < count; ++step) {
      const int64_t i = undoes ? count - 1 - step : step;
      b = swap_rows(b, i, column(pivots, i));
    }
    return b;
  }
};

Factors factor(const Call& call) {
  if (call.has("pivot") && !call.flag("pivot")) fail("pivot=False is not supported");
  Value a = call.self();
  const int64_t count = step_count(a);
  const int rows = a.rank() - 2;
  Values pivots = {full(a.graph(), DType::kI64, joined(batch_of(a), {1, 0}), 0)};
  for (int64_t i = 0; i < count; ++i) {
    const Value candidates = abs(slice(column(a, i), rows, i, a.size(-2) - i));
    a = swap_rows(a, i, pivots.emplace_back(arg_reduce(kMax, candidates, rows) + i));
    const Value pivot = row(column(a, i), i);
    const Value multiple = column(a, i) / where(eq(pivot, 0), 1, pivot);
    const Value rest = where(eq(column_numbers(a), i), multiple, a - multiple * row(a, i));
    a = where(lt(i, row_numbers(a)) & le(i, column_numbers(a)), rest, a);
  }
  return {a, concat(pivots, rows + 1)};
}

Factors given_factors(Value packed, Value pivots) {
  return {packed, unsqueeze(cast(pivots, DType::kI64) - 1, pivots.rank() - 1)};
}

// LAPACK's "info": for each matrix, 0 or the first step with a pivot of 0, counted from 1.
Value first_zero_pivot(const Factors& factors) {
  const Value diagonal = factors.diagonal();
  const int last = diagonal.rank() - 1;
  const Value position = arg_reduce(kMax, pad(eq(diagonal, 0), last, 1, 0, 0), last);
  return cast(reshape(position, batch_of(diagonal)), DType::kI32);
}

Outputs require_invertible(const Call& call, Value info) {
  const Value is_singular = reduce(kSum, flatten(ne(info, 0)), {0});
  call.require(1 - call.scope().read_integer(is_singular), "the matrix is singular");
  return {};
}

// The ops that end in "_ex" give the info as their last result, and check it only on request.
Values with_info(const Call& call, const Factors& factors, Values results) {
  const Value info = first_zero_pivot(factors);
  if (!call.has("check_errors") || call.flag("check_errors")) require_invertible(call, info);
  if (call.has("check_errors")) results.push_back(info);
  return results;
}

// As PyTorch gives them.
Values packed_and_pivots(const Factors& factors) {
  const Value pivots = squeeze(factors.pivots, factors.pivots.rank() - 2);
  return {factors.packed, cast(pivots + 1, DType::kI32)};
}

Value with_batch_of(Value b, Value a) {
  return expand(b, joined(broadcast_shapes(batch_of(a), batch_of(b)), {a.size(-1), b.size(-1)}));
}

// Reads only one triangle of `a`.
Value substitute_rows(Value a, Value b, bool is_upper, bool has_unit_diagonal) {
  b = with_batch_of(b, a);
  for (int64_t step = 0, count = step_count(a); step < count; ++step) {
    const int64_t i = is_upper ? count - 1 - step : step;
    const Value solved = has_unit_diagonal ? row(b, i) : row(b, i) / row(column(a, i), i);
    const Value is_open = is_upper ? lt(row_numbers(b), i) : lt(i, row_numbers(b));
    b = where(is_open, b - column(a, i) * solved, where(eq(row_numbers(b), i), solved, b));
  }
  return b;
}

// X such that A X = B, or with the transpose of A.
Value solve(const Factors& factors, Value b, bool transposes) {
  const Value a = transposes ? turned(factors.packed) : factors.packed;
  if (!transposes) b = factors.permute_rows(with_batch_of(b, a), false);
  b = substitute_rows(a, substitute_rows(a, b, false, !transposes), true, transposes);
  return transposes ? factors.permute_rows(b, true) : b;
}

// X A = B is the transpose of a system with X on the right.
Value solve_on_side(const Call& call, const Factors& factors, Value b, bool transposes) {
  return call.flag("left") ? solve(factors, b, transposes)
                           : turned(solve(factors, turned(b), !transposes));
}

Values linalg_solve(Call& call) {
  const Factors factors = factor(call);
  const Value b = call.tensor("B");
  const bool is_vector = call.result_meta().sizes.size() < call.self().shape().size();
  const Value x = solve_on_side(call, factors, is_vector ? unsqueeze(b, b.rank()) : b, false);
  Values results = call.result_count() > 2 ? packed_and_pivots(factors) : Values();
  results.insert(results.begin(), is_vector ? squeeze(x, x.rank() - 1) : x);
  return with_info(call, factors, results);
}

Value solve_triangular(Call& call) {
  const bool is_upper = call.flag("upper");
  const bool is_unit = call.flag("unitriangular");
  if (call.flag("left")) return substitute_rows(call.self(), call.tensor("B"), is_upper, is_unit);
  return turned(substitute_rows(turned(call.self()), turned(call.tensor("B")), !is_upper, is_unit));
}

Value lu_solve(Call& call) {
  const Factors factors = given_factors(call.tensor("LU"), call.tensor("pivots"));
  return solve_on_side(call, factors, call.tensor("B"), call.flag("adjoint"));
}

Values invert(Call& call) {
  const Factors factors = factor(call);
  const Value ones = identity(call.self(), call.self().size(-1));
  return with_info(call, factors, {solve(factors, ones, false)});
}

// Each swap of two rows changes the sign.
Values determinant(Call& call) {
  const Factors factors = factor(call);
  const Value diagonal = factors.diagonal();
  const Value terms = where(eq(factors.pivots, column_numbers(diagonal)), diagonal, -diagonal);
  Values results = call.result_count() > 1 ? packed_and_pivots(factors) : Values();
  results.insert(results.begin(),
                 reshape(reduce(kProduct, terms, {terms.rank() - 1}), batch_of(terms)));
  return results;
}

Values lu_factor(Call& call) {
  const Factors factors = factor(call);
  return with_info(call, factors, packed_and_pivots(factors));
}

// P, L and U.
Values lu(Call& call) {
  const Factors factors = factor(call);
  const Value a = factors.packed;
  const Value lower = slice(a, a.rank() - 1, 0, step_count(a));
  const Value upper = slice(a, a.rank() - 2, 0, step_count(a));
  const Value ones = cast(eq(column_numbers(lower), row_numbers(lower)), a.dtype());
  return {factors.permute_rows(identity(a, a.size(-2)), true),
          where(lt(column_numbers(lower), row_numbers(lower)), lower, ones),
          where(le(row_numbers(upper), column_numbers(upper)), upper, 0)};
}

}  // namespace

OpRows linear_system_ops() {
  return {
      {"linalg_inv(A)", invert},
      {"inverse(self)", invert},
      {"linalg_inv_ex(A, check_errors=False)", invert},
      {"linalg_det _linalg_det(A)", determinant},
      {"det(self)", determinant},
      {"linalg_solve(A, B, left=True)", linalg_solve},
      {"linalg_solve_ex _linalg_solve_ex(A, B, left=True, check_errors=False)", linalg_solve},
      {"linalg_solve_triangular(self, B, upper, left=True, unitriangular=False)", solve_triangular},
      {"linalg_lu(A, pivot=True)", lu},
      {"linalg_lu_factor(A, pivot=True)", lu_factor},
      {"linalg_lu_factor_ex(A, pivot=True, check_errors=False)", lu_factor},
      {"_linalg_check_errors(info, api_name, is_matrix)",
       [](Call& c) { return require_invertible(c, c.self()); }},
      {"linalg_lu_solve(LU, pivots, B, left=True, adjoint=False)", lu_solve},
  };
}

}  // namespace rushlight::aten
