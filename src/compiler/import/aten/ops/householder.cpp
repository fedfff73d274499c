// The QR factorization by Householder reflections. They are chosen as LAPACK chooses them, so the
// signs of Q and R are PyTorch's.
#include "compiler/import/aten/ops/loops.h"
#include "compiler/import/aten/ops/matrices.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/matrix.h"

namespace rushlight::aten {
namespace linalg {
namespace {

// Reflects row j onto its first j + 1 elements, and the later rows with it.
Values reflect_row(const SymInt& j, const Values& now, const Values& /*read*/) {
  const Value a = now[0];
  const Value x = rows(a, j);
  const Value at = column_index(a);
  const Value is_done = eq(row_maxima(where(lt(j, at), abs(x), 0)), 0);
  // Scaling keeps the squares in range. It also keeps the reflection orthogonal where a matrix of
  // low rank has left only subnormal numbers.
  const Value scale = row_maxima(where(le(j, at), abs(x), 0));
  const Value scaled = where(le(j, at), x / scale, 0);
  const Value head = columns(scaled, j);
  const Value beta = -apply(ScalarOp::kCopysign, {sqrt(row_products(scaled, scaled)), head});
  const Value tau = where(is_done, 0, (beta - head) / beta);
  const Value v = where(eq(at, j), 1, where(is_done, 0, scaled / (head - beta)));
  const Value packed = where(lt(at, j) | is_done, x, where(eq(at, j), beta * scale, v));
  const Value shares = tau * row_products(a, v);
  return {update_slice(where(lt(j, row_index(a)), a - shares * v, a), packed, row_dim(a), j),
          update_slice(now[1], tau, row_dim(a), j)};
}

Householder given_reflections(Value packed, Value tau) {
  return {transposed(packed), unsqueeze(tau, tau.rank())};
}

Value first_columns_of_q(const Call& call, const Householder& factors, const SymInt& count) {
  const Value units = identity_matrices(factors.packed, count, factors.packed.size(-1));
  return transposed(factors.multiply(call, units, true));
}

Values qr(Call& call) {
  const Value a = call.self();
  const Householder factors = householder_of_rows(call, transposed(a));
  const Value r = factors.r();
  if (call.text("mode") == "r") return {full(call.graph(), a.dtype(), {0}, 0), r};
  const SymInt count = call.text("mode") == "complete" ? a.size(-2) : r.size(-2);
  return {first_columns_of_q(call, factors, count), pad(r, row_dim(r), 0, count - r.size(-2), 0)};
}

Values geqrf(Call& call) {
  const Householder factors = householder_of_rows(call, transposed(call.self()));
  return {transposed(factors.packed), squeeze(factors.tau, column_dim(factors.tau))};
}

Value householder_product(Call& call) {
  const Value tau = call.tensor(call.has("tau") ? "tau" : "input2");
  return first_columns_of_q(call, given_reflections(call.self(), tau), call.self().size(-1));
}

Value ormqr(Call& call) {
  const Householder factors = given_reflections(call.self(), call.tensor("input2"));
  const Value c = call.tensor("input3");
  if (!call.flag("left")) return factors.multiply(call, c, call.flag("transpose"));
  return transposed(factors.multiply(call, transposed(c), !call.flag("transpose")));
}

}  // namespace

Value Householder::r() const {
  return upper_triangle(transposed(columns(packed, 0, tau.size(-2))));
}

// All the reflections at once subtract D V from `c`, where the rows of V are their vectors. Each
// column of D depends on those of the reflections before it, which makes a triangular system.
Value Householder::multiply(const Call& call, Value c, bool transposes, int depth) const {
  const Value stored = rows(packed, 0, tau.size(-2));
  const Value v = where(eq(row_index(stored), column_index(stored)), 1, upper_triangle(stored));
  const Value overlaps = tau * matmul(v, transposed(v));
  const Value system = where(eq(row_index(overlaps), column_index(overlaps)), 1, overlaps);
  const auto solver = transposes ? solve_upper : solve_lower;
  return c - matmul(transposed(solver(call, system, tau * matmul(v, transposed(c)), depth)), v);
}

Householder householder_of_rows(const Call& call, Value a, int depth) {
  const SymInt count = min(a.size(-2), a.size(-1));
  const int64_t half = first_half(count, depth);
  if (half == 0) {
    const Values results = repeat(call, count, {a, zero_matrices(a, count, 1)}, {}, reflect_row);
    return {results[0], results[1]};
  }
  const Householder first = householder_of_rows(call, rows(a, 0, half), depth + 1);
  const Value rest = first.multiply(call, rows(a, half, a.size(-2) - half), false, depth + 1);
  const Householder second =
      householder_of_rows(call, columns(rest, half, a.size(-1) - half), depth + 1);
  const Value lower = concat({columns(rest, 0, half), second.packed}, column_dim(a));
  return {concat({first.packed, lower}, row_dim(a)), concat({first.tau, second.tau}, row_dim(a))};
}

}  // namespace linalg

OpRows householder_ops() {
  return {
      {"linalg_qr(A, mode='reduced')", linalg::qr},
      {"geqrf(self)", linalg::geqrf},
      {"linalg_householder_product(input, tau)", linalg::householder_product},
      {"orgqr(self, input2)", linalg::householder_product},
      {"ormqr(self, input2, input3, left=True, transpose=False)", linalg::ormqr},
  };
}

}  // namespace rushlight::aten
