// The exponential of a matrix, and the logarithm of a running sum of exponentials. Both are loops
// that double their reach with each step.
#include <cmath>

#include "compiler/import/aten/ops/loops.h"
#include "compiler/import/aten/ops/matrices.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/reductions.h"

namespace rushlight::aten {
namespace {

// Each matrix is halved until Taylor's series converges quickly, and its result is then squared as
// often. The series is a polynomial in the fourth power, which takes few products.
Value matrix_exponential(Call& call) {
  const Value given = widened(call.self());
  if (product(given.shape()) == 0) return call.self();
  if (given.size(-1) == 1) return exp(call.self());
  const Value sums = reduce(Combiner::kSum, abs(given), {linalg::row_dim(given)});
  const Value norm = reduce(Combiner::kMax, sums, {linalg::column_dim(given)});
  const Value is_finite = lt(norm, HUGE_VAL);
  const Value needed = apply(ScalarOp::kCeil, {apply(ScalarOp::kLog2, {maximum(norm, 2)})}) - 1;
  const Value halvings = where(is_finite, needed, 0);
  const Value a = where(is_finite, given * apply(ScalarOp::kPow, {0.5, halvings}), NAN);
  Values powers = {linalg::identity_matrices(a, a.size(-1), a.size(-1)), a};
  while (powers.size() <= 4) powers.push_back(matmul(powers.back(), a));
  Value sum;
  for (int degree = a.dtype() == DType::kF64 ? 23 : 15; degree >= 0; --degree) {
    const Value term = powers[degree % 4] * (1 / std::tgamma(degree + 1));
    sum = sum ? sum + term : term;
    if (degree % 4 == 0 && degree > 0) sum = matmul(sum, powers[4]);
  }
  const auto is_unfinished = [](const Values& now) { return any_set(lt(0, now[1])); };
  const auto square = [](const Values& now, const Values& /*read*/) {
    return Values{where(lt(0, now[1]), matmul(now[0], now[0]), now[0]), now[1] - 1};
  };
  return cast(repeat_while(call, {sum, halvings}, {}, is_unfinished, square)[0],
              call.result_dtype());
}

// Each sum is kept relative to the largest element so far, so nothing overflows, and the elements
// before a far larger one keep their digits.
Value running_logsumexp(Call& call) {
  if (call.self().rank() == 0) return call.self();
  const Value x = widened(call.self());
  const int dim = call.dim();
  const auto relative = [](Value part, Value largest) {
    return exp(where(eq(part, largest), 0, part - largest));
  };
  const auto add_earlier = [&](const Values& now, const Values& read) {
    const Value from = iota(now[0].graph(), x.size(dim)) - now[1];
    const auto earlier = [&](Value y) { return take(y, dim, maximum(from, 0)); };
    const Value share = earlier(now[0]) * relative(earlier(read[0]), read[0]);
    return Values{now[0] + where(along(le(0, from), dim, x.rank()), share, 0), now[1] * 2};
  };
  const Value largest = scan(Combiner::kMax, x, dim);
  const Value sums = repeat_while(
      call, {relative(x, largest), full(call.graph(), DType::kI64, {}, 1)}, {largest},
      [&](const Values& now) { return lt(now[1], x.size(dim)); }, add_earlier)[0];
  return cast(largest + log(sums), call.result_dtype());
}

}  // namespace

OpRows exponential_ops() {
  return {
      {"linalg_matrix_exp matrix_exp(self)", matrix_exponential},
      {"logcumsumexp _logcumsumexp(self, dim)", running_logsumexp},
  };
}

}  // namespace rushlight::aten
