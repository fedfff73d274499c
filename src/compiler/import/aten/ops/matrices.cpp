#include "compiler/import/aten/ops/matrices.h"

#include "compiler/import/aten/ops/loops.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/reductions.h"

namespace rushlight::aten::linalg {

Value zero_matrices(Value like, const SymInt& height, const SymInt& width) {
  return full(like.graph(), like.dtype(), joined(batch_shape(like), {height, width}), 0);
}

Value identity_matrices(Value like, const SymInt& height, const SymInt& width) {
  const Value zeros = zero_matrices(like, height, width);
  return where(eq(row_index(zeros), column_index(zeros)), 1, zeros);
}

Value upper_triangle(Value a) { return where(le(row_index(a), column_index(a)), a, 0); }

Value diagonal_of(Value a) {
  const SymInt& size = a.size(-1);
  const Value flat = reshape(a, joined(batch_shape(a), {size * size, 1}));
  return slice(flat, row_dim(a), 0, size, size + 1);
}

Value row_products(Value a, Value b) { return reduce(Combiner::kSum, a * b, {column_dim(a)}); }

Value row_maxima(Value a) {
  return reduce(Combiner::kMax, pad(a, column_dim(a), 0, equal(a.size(-1), 0), 0), {column_dim(a)});
}

int64_t first_half(const SymInt& size, int depth) {
  constexpr int64_t kMaxRowsInOneLoop = 32;
  constexpr int kMaxHalvings = 5;
  const bool is_halved =
      depth < kMaxHalvings && size.is_constant() && size.value() > kMaxRowsInOneLoop;
  return is_halved ? size.value() / 2 : 0;
}

Value solve_lower(const Call& call, Value a, Value b, int depth) {
  const SymInt& size = a.size(-1);
  const Shape batch = broadcast_shapes(batch_shape(a), batch_shape(b));
  b = expand(b, joined(batch, {size, b.size(-1)}));
  if (const int64_t half = first_half(size, depth)) {
    const Value below = rows(a, half, size - half);
    const Value top =
        solve_lower(call, columns(rows(a, 0, half), 0, half), rows(b, 0, half), depth + 1);
    const Value rest = rows(b, half, size - half) - matmul(columns(below, 0, half), top);
    return concat({top, solve_lower(call, columns(below, half, size - half), rest, depth + 1)},
                  row_dim(b));
  }
  // The rows that are still to be solved hold zeros, so they add nothing to the product.
  const auto solve_row = [](const SymInt& i, const Values& now, const Values& read) {
    const Value factors = rows(read[0], i);
    const Value solved = (rows(read[1], i) - matmul(factors, now[0])) / columns(factors, i);
    return Values{update_slice(now[0], solved, row_dim(solved), i)};
  };
  const Value lower = where(le(column_index(a), row_index(a)), a, 0);
  return repeat(call, size, {zero_matrices(b, size, b.size(-1))}, {lower, b}, solve_row)[0];
}

// Numbering the unknowns and the equations backwards turns an upper triangle into a lower one.
Value solve_upper(const Call& call, Value a, Value b, int depth) {
  const auto upside_down = [](Value x) { return flip(x, row_dim(x)); };
  return upside_down(solve_lower(call, flip(upside_down(a), column_dim(a)), upside_down(b), depth));
}

}  // namespace rushlight::aten::linalg
