// Inverses, determinants and solutions of linear systems.
#include "compiler/ops/linear_systems.h"

#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

using enum Combiner;

SymInt step_count(Value a) { return min(a.size(-2), a.size(-1)); }
Value row_numbers(Value a) { return unsqueeze(iota(a.graph(), a.size(-2)), 1); }
Value column_numbers(Value a) { return iota(a.graph(), a.size(-1)); }
Value turned(Value a) { return transpose(a, a.rank() - 2, a.rank() - 1); }
Shape batch_of(Value a) { return part_of(a.shape(), 0, a.rank() - 2); }

Value identity(Value like, const SymInt& size) {
  const Value numbers = iota(like.graph(), size);
  return expand(cast(eq(unsqueeze(numbers, 1), numbers), like.dtype()),
                joined(batch_of(like), {size, size}));
}

// A = P L U, as LAPACK stores it.
struct Factors {
  Value packed;    // U, and below its diagonal L, whose own diagonal is ones.
  Value pivots;    // int64 [..., K]. Step i swapped row i with this one, counted from 0.
  Value diagonal;  // U's, [..., K]. Null if the factors were given.
};

Factors factor(const Call& call) {
  if (call.has("pivot") && !call.flag("pivot")) fail("pivot=False is not supported");
  const Value a = call.self();
  const Value all = lu(a);
  const int last = a.rank() - 2;  // Of a list for each matrix.
  const Value elements = reshape(all, with_joined_dims(all.shape(), last, all.rank()));
  return {slice(all, last, 0, a.size(-2)),
          cast(slice(select(all, last, a.size(-2)), last, 0, step_count(a)), DType::kI64),
          slice(elements, last, 0, step_count(a), a.size(-1) + 1)};
}

// LAPACK's "info": for each matrix, 0 or the first step with a pivot of 0, counted from 1.
Value first_zero_pivot(const Factors& factors) {
  const int last = factors.diagonal.rank() - 1;
  const Value position = arg_reduce(kMax, pad(eq(factors.diagonal, 0), last, 1, 0, 0), last);
  return cast(squeeze(position, last), DType::kI32);
}

Outputs require_none(const Call& call, Value failures) {
  const Value is_singular = reduce(kSum, failures, row_major(failures.rank()));
  call.require(1 - call.scope().read_integer(is_singular), "the matrix is singular");
  return {};
}

// The ops that end in "_ex" give the info as their last result, and check it only on request.
Values with_info(const Call& call, const Factors& factors, Values results) {
  if (!call.has("check_errors") || call.flag("check_errors"))
    require_none(call, eq(factors.diagonal, 0));
  if (call.has("check_errors")) results.push_back(first_zero_pivot(factors));
  return results;
}

// As PyTorch gives them.
Values packed_and_pivots(const Factors& factors) {
  return {factors.packed, cast(factors.pivots + 1, DType::kI32)};
}

// X such that A X = B, or with the transpose of A.
Value solve(const Factors& factors, Value b, bool transposes) {
  const Value a = transposes ? turned(factors.packed) : factors.packed;
  const Value half = triangular_solve(a, {.is_upper = false, .has_unit_diagonal = !transposes}, b,
                                      transposes ? Value() : factors.pivots);
  return triangular_solve(a, {.is_upper = true, .has_unit_diagonal = transposes}, half,
                          transposes ? factors.pivots : Value());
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
  if (call.flag("left"))
    return triangular_solve(call.self(), {is_upper, is_unit}, call.tensor("B"));
  return turned(
      triangular_solve(turned(call.self()), {!is_upper, is_unit}, turned(call.tensor("B"))));
}

Value lu_solve(Call& call) {
  const Factors factors = {call.tensor("LU"), call.tensor("pivots", DType::kI64) - 1};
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
  const Value diagonal = factors.diagonal;
  const Value terms = where(eq(factors.pivots, column_numbers(diagonal)), diagonal, -diagonal);
  Values results = call.result_count() > 1 ? packed_and_pivots(factors) : Values();
  results.insert(results.begin(),
                 squeeze(reduce(kProduct, terms, {terms.rank() - 1}), terms.rank() - 1));
  return results;
}

Values lu_factor(Call& call) {
  const Factors factors = factor(call);
  return with_info(call, factors, packed_and_pivots(factors));
}

// P, L and U.
Values separate_factors(Call& call) {
  const Factors factors = factor(call);
  const Value a = factors.packed;
  const Value lower = slice(a, a.rank() - 1, 0, step_count(a));
  const Value upper = slice(a, a.rank() - 2, 0, step_count(a));
  const Value ones = cast(eq(column_numbers(lower), row_numbers(lower)), a.dtype());
  const Value unit = identity(a, a.size(-2));
  return {
      triangular_solve(unit, {.is_upper = true, .has_unit_diagonal = true}, unit, factors.pivots),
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
      {"linalg_lu(A, pivot=True)", separate_factors},
      {"linalg_lu_factor(A, pivot=True)", lu_factor},
      {"linalg_lu_factor_ex(A, pivot=True, check_errors=False)", lu_factor},
      {"_linalg_check_errors(info, api_name, is_matrix)",
       [](Call& c) { return require_none(c, ne(c.self(), 0)); }},
      {"linalg_lu_solve(LU, pivots, B, left=True, adjoint=False)", lu_solve},
  };
}

}  // namespace rushlight::aten
