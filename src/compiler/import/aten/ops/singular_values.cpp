// Singular values and symmetric eigenvalues by one-sided Jacobi rotations, and the ranks and
// pseudoinverses that follow from them.
//
// The vectors themselves are refused. Their signs are arbitrary, so a model that depends on those
// that LAPACK happens to give would silently change.
#include <algorithm>
#include <cmath>
#include <limits>

#include "compiler/import/aten/ops/loops.h"
#include "compiler/import/aten/ops/matrices.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/ordering.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace linalg {
namespace {

// Beyond this, rotations take many times as long as LAPACK's reduction to two diagonals.
constexpr int64_t kMaxJacobiRows = 64;
// Convergence is quadratic, and usually takes about ten. A call fails if these do not reach it.
constexpr int64_t kMaxJacobiSweeps = 60;

// How many rounding errors from a right angle two rows must be for a rotation, for another sweep,
// and for a failure after the last sweep.
constexpr double kWorthRotating = 0.5;
constexpr double kWorthSweeping = 2;
constexpr double kUnconverged = 16;

double epsilon_of(Value x) {
  return x.dtype() == DType::kF64 ? std::numeric_limits<double>::epsilon()
                                  : std::numeric_limits<float>::epsilon();
}

// Whether two rows with these squared lengths and this product are further from a right angle than
// `roundings` rounding errors. A row that is far shorter than any such error has no direction.
Value is_oblique(Value first, Value second, Value product, double roundings) {
  const double epsilon = epsilon_of(product);
  return lt(roundings * epsilon * sqrt(first) * sqrt(second), abs(product)) &
         lt(epsilon * epsilon * epsilon * epsilon, minimum(first, second));
}

// Rotates each row of the top half with its partner in the bottom half, so that their first `width`
// columns become orthogonal.
Value rotate_pairs(Value z, const SymInt& width) {
  const SymInt pairs = floor_div(z.size(-2), 2);
  const Value x = rows(z, 0, pairs);
  const Value y = rows(z, pairs, pairs);
  const Value squares = row_products(columns(z, 0, width), columns(z, 0, width));
  const Value xx = rows(squares, 0, pairs);
  const Value yy = rows(squares, pairs, pairs);
  const Value xy = row_products(columns(x, 0, width), columns(y, 0, width));
  const Value cotangent = (yy - xx) / (2 * xy);  // Of twice the angle.
  const Value root =
      apply(ScalarOp::kCopysign, {apply(ScalarOp::kHypot, {cotangent, 1}), cotangent});
  const Value tangent = where(is_oblique(xx, yy, xy, kWorthRotating), 1 / (cotangent + root), 0);
  const Value secant = sqrt(1 + tangent * tangent);
  const Value sine = tangent / secant;
  // As corrections to x and y, small rotations keep lengths where a rounded cosine would not.
  const Value half_tangent = tangent / (1 + secant);
  return concat({x - sine * (y + half_tangent * x), y + sine * (x - half_tangent * y)}, row_dim(z));
}

// A round-robin tournament: row 0 stays, and the others move round the two halves as on a belt.
// After `count` - 1 moves all pairs have met, and each row is back in its place.
Value next_partners(rushlight::Graph& graph, int64_t count) {
  const Value at = iota(graph, count);
  const int64_t half = count / 2;
  if (half <= 1) return at;
  const Value top = where(eq(at, 1), half, maximum(at - 1, 0));
  return where(lt(at, half), top, where(eq(at, count - 1), half - 1, at + 1));
}

// Which pairs of the rows of `w` are oblique.
Value oblique_pairs(Value w, double roundings) {
  const Value products = matmul(w, transposed(w));
  const Value squares = diagonal_of(products);
  return is_oblique(squares, transposed(squares), products, roundings) &
         ne(row_index(products), column_index(products));
}

// Rotates the rows of `a` until they are orthogonal, and those of `companion`, which may be null,
// in the same way. The elements of `a` must be scaled to about 1.
std::pair<Value, Value> orthogonalize_rows(const Call& call, Value a, Value companion) {
  // It keeps the squares of far shorter rows in range.
  constexpr double kHeadroom = 0x1p24;
  const int64_t count = a.size(-2).value();
  const int64_t even = count + count % 2;
  const SymInt& width = a.size(-1);
  const auto is_unfinished = [&](const Values& now) {
    return any_set(oblique_pairs(columns(now[0], 0, width), kWorthSweeping)) &
           lt(now[1], kMaxJacobiSweeps);
  };
  const auto round = [&](const SymInt& /*step*/, const Values& now, const Values& read) {
    return Values{take(rotate_pairs(now[0], width), row_dim(a), read[0])};
  };
  const auto sweep = [&](const Values& now, const Values& read) {
    return Values{repeat(call, even - 1, {now[0]}, read, round)[0], now[1] + 1};
  };
  const Value both = companion ? concat({a * kHeadroom, companion}, column_dim(a)) : a * kHeadroom;
  const Values start = {pad(both, row_dim(a), 0, even - count, 0),
                        full(a.graph(), DType::kI64, {}, 0)};
  const Value rotated =
      rows(repeat_while(call, start, {next_partners(a.graph(), even)}, is_unfinished, sweep)[0], 0,
           count);
  const Value w = columns(rotated, 0, width);
  refuse_any(call, oblique_pairs(w, kUnconverged), "the Jacobi rotations did not converge");
  return {w / kHeadroom, columns(rotated, width, rotated.size(-1) - width)};
}

// How many vectors are rotated: the size of the shorter side, or of the only one that is fixed.
int64_t rotated_count(Value a) {
  const auto fixed = [](const SymInt& size) {
    return size.is_constant() ? size.value() : INT64_MAX;
  };
  const int64_t count = std::min(fixed(a.size(-2)), fixed(a.size(-1)));
  if (count > kMaxJacobiRows) {
    fail("expected matrices with one side of a fixed size of at most {}, found {}", kMaxJacobiRows,
         to_string(a.type()));
  }
  return count;
}

// The largest of each matrix's elements, or 0 if it has none.
Value largest_of(Value a) {
  return row_maxima(reshape(a, joined(batch_shape(a), {1, a.size(-2) * a.size(-1)})));
}

// As a column. They are right even where the squares are out of range.
Value row_lengths(Value a) {
  const Value largest = row_maxima(abs(a));
  const Value scaled = a / where(eq(largest, 0), 1, largest);
  return largest * sqrt(row_products(scaled, scaled));
}

// What to divide each matrix by, so that its squares neither overflow nor vanish.
Value scale_of(const Call& call, Value a) {
  const Value largest = largest_of(abs(a));
  refuse_any(call, ~lt(largest, HUGE_VAL), "expected a matrix of finite numbers");
  return where(eq(largest, 0), 1, largest);
}

// The symmetric matrix that has one triangle of `a`.
Value mirrored(Value a, bool is_upper) {
  const Value given = is_upper ? a : transposed(a);
  return where(le(row_index(a), column_index(a)), given, transposed(given));
}

// The operand, of which an op with `hermitian` set reads only the lower triangle.
Value matrix_of(const Call& call) {
  return call.has("hermitian") && call.flag("hermitian") ? mirrored(call.self(), false)
                                                         : call.self();
}

// A = scale * U^T W, or A's transpose is. The rows of U are orthonormal, and those of W orthogonal,
// with the singular values of A / scale as their lengths.
struct SingularRows {
  Value u;
  Value w;
  Value lengths;  // A column, in no order. Any beyond the shorter side of A are 0.
  Value scale;
  bool is_transposed;
};

// Without `keeps_vectors`, only the lengths and the scale are of use.
SingularRows singular_rows(const Call& call, bool keeps_vectors) {
  const Value given = matrix_of(call);
  const bool is_transposed = given.size(-2) != rotated_count(given);
  const Value scale = scale_of(call, given);
  const Value a = (is_transposed ? transposed(given) : given) / scale;
  const SymInt& count = a.size(-2);
  const Value units = keeps_vectors ? identity_matrices(a, count, count) : Value();
  if (count == a.size(-1)) {
    const auto [w, u] = orthogonalize_rows(call, a, units);
    return {u, w, row_lengths(w), scale, is_transposed};
  }
  // The transpose of `a` is Q R, of which only R needs rotating. If the side that is not fixed is
  // the shorter, R is filled up with rows of zeros, which no rotation touches.
  const Householder factors = householder_of_rows(call, a);
  const Value r = pad(factors.r(), row_dim(a), 0, count - factors.tau.size(-2), 0);
  auto [w, u] = orthogonalize_rows(call, r, units);
  if (keeps_vectors)
    u = factors.multiply(call, pad(u, column_dim(u), 0, a.size(-1) - count, 0), true);
  return {u, w, row_lengths(w), scale, !is_transposed};
}

// The first `count` of a column in order, as a vector.
Value sorted_column(Value x, bool is_descending, const SymInt& count) {
  const Value line = squeeze(x, column_dim(x));
  return gather(line, row_dim(x), sorted_positions(line, row_dim(x), is_descending, count));
}

Value singular_values(Call& call) {
  const SingularRows found = singular_rows(call, false);
  return sorted_column(found.lengths * found.scale, true,
                       min(call.self().size(-2), call.self().size(-1)));
}

// A shift makes every eigenvalue positive, so that the singular vectors are eigenvectors. Their
// Rayleigh quotients do not share the shift's rounding error.
Value eigenvalues(Call& call) {
  const Value given = mirrored(call.self(), call.text("UPLO") == "U" || call.text("UPLO") == "u");
  const SymInt count = rotated_count(given);
  const Value scale = scale_of(call, given);
  const Value a = expand(given / scale, joined(batch_shape(given), {count, count}));
  const Value shift = largest_of(reduce(Combiner::kSum, abs(a), {column_dim(a)}));
  const Value units = identity_matrices(a, count, count);
  const Value vectors = orthogonalize_rows(call, a + shift * units, units).second;
  const Value quotients =
      row_products(matmul(vectors, a), vectors) / row_products(vectors, vectors);
  return sorted_column(quotients * scale, false, count);
}

bool is_read(const rushlight::aten::Graph& graph, const std::string& name) {
  const auto names_it = [&](const std::vector<std::string>& names) {
    return !name.empty() && std::ranges::count(names, name) > 0;
  };
  return std::ranges::any_of(graph.nodes, names_it, input_names) ||
         std::ranges::any_of(graph.outputs, names_it, names_in);
}

// For an op that gives values at `position`, and vectors as its other results. Vectors that the
// call does not ask for, by the flag `computes`, are zeros or empty.
std::function<Outputs(Call&)> values_only(Value (*values)(Call&), size_t position,
                                          std::string_view computes) {
  return [=](Call& call) {
    const bool has_vectors = !call.has(computes) || call.flag(computes);
    const std::vector<std::string> names = output_names(call.node());
    Outputs outputs;
    for (size_t i = 0; i < names.size(); ++i) {
      if (i == position) {
        outputs.emplace_back(values(call));
      } else if (!is_read(call.scope().source(), names[i])) {
        outputs.emplace_back(Item());
      } else if (has_vectors) {
        fail("only its values are supported: the signs of its vectors would not be PyTorch's");
      } else {
        // torch.svd gives a square of zeros for each side.
        const Value a = call.self();
        const SymInt& side = a.size(i == 0 ? -2 : -1);
        outputs.emplace_back(call.has("some") ? zero_matrices(a, side, side)
                                              : full(a.graph(), a.dtype(), {0}, 0));
      }
    }
    return outputs;
  };
}

// Which singular values count as more than 0. The tolerances are numbers, or one for each matrix.
Value is_significant(const Call& call, const SingularRows& found) {
  const Value values = found.lengths;  // Times the scale, they might overflow.
  const auto tolerance = [&](std::string_view name, std::string_view older_name) {
    if (!call.has(name) && !call.has(older_name)) return Value();
    const Value given = call.tensor(call.has(name) ? name : older_name, values.dtype());
    return reshape(given, joined(given.shape(), {1, 1}));
  };
  Value absolute = tolerance("atol", "tol");
  Value relative = tolerance("rtol", "rcond");
  if (!absolute) absolute = full(call.graph(), values.dtype(), {}, 0);
  if (!relative) {
    const SymInt longer = max(call.self().size(-2), call.self().size(-1));
    const Value usual = full(call.graph(), values.dtype(), {}, call.has("tol") ? 0 : longer);
    relative = where(lt(0, absolute), 0, usual * epsilon_of(values));
  }
  return lt(maximum(absolute / found.scale, relative * largest_of(values)), values);
}

Value matrix_rank(Call& call) {
  const Value counts = cast(is_significant(call, singular_rows(call, false)), DType::kI64);
  return reshape(reduce(Combiner::kSum, counts, {row_dim(counts)}), batch_shape(counts));
}

Value pseudoinverse(Call& call) {
  const SingularRows found = singular_rows(call, true);
  const Value reciprocals = where(is_significant(call, found), 1 / found.lengths, 0);
  const Value result =
      matmul(transposed(found.w * reciprocals), found.u * reciprocals / found.scale);
  return found.is_transposed ? transposed(result) : result;
}

}  // namespace
}  // namespace linalg

OpRows singular_value_ops() {
  using namespace linalg;
  const auto svd = values_only(singular_values, 1, "compute_uv");
  const auto eigh = values_only(eigenvalues, 0, "compute_v");
  return {
      {"linalg_svdvals(A, driver=None)", singular_values},
      {"linalg_svd(A, full_matrices=True, driver=None)", svd},
      {"_linalg_svd(A, full_matrices=False, compute_uv=True, driver=None)", svd},
      {"svd(self, some=True, compute_uv=True)", svd},
      {"linalg_eigvalsh(self, UPLO='L')", eigenvalues},
      {"linalg_eigh(self, UPLO='L')", eigh},
      {"_linalg_eigh(A, UPLO='L', compute_v=True)", eigh},
      {"linalg_matrix_rank(self, tol, hermitian=False)", matrix_rank},
      {"linalg_matrix_rank.tol_tensor(input, tol, hermitian=False)", matrix_rank},
      {"linalg_matrix_rank.atol_rtol_tensor(input, atol=None, rtol=None, hermitian=False)",
       matrix_rank},
      {"linalg_matrix_rank.atol_rtol_float(self, atol=None, rtol=None, hermitian=False)",
       matrix_rank},
      {"linalg_pinv linalg_pinv.rcond_tensor(self, rcond, hermitian=False)", pseudoinverse},
      {"linalg_pinv.atol_rtol_float linalg_pinv.atol_rtol_tensor(self, atol=None, rtol=None, "
       "hermitian=False)",
       pseudoinverse},
      {"pinverse(self, rcond=1e-15)", pseudoinverse},
  };
}

}  // namespace rushlight::aten
