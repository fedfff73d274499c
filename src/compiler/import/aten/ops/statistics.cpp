// Variances, norms and distances. Half-width floats are computed in float32 and rounded once.
#include <cmath>

#include "compiler/import/aten/ops/common.h"
#include "compiler/import/aten/ops/loops.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

using enum Combiner;

Value promoted(const Call& call, std::string_view name = "self") {
  return widened(call.tensor(name, call.result_dtype()));
}

Value finish(const Call& call, Value result) {
  return cast(apply_keepdim(call, result, reduced_dims(call)), call.result_dtype());
}

// It subtracts the mean first: the mean of the squares less the square of the mean would cancel.
std::function<Outputs(Call&)> spread(bool takes_root) {
  return [takes_root](Call& call) {
    const Value x = promoted(call);
    const Dims dims = reduced_dims(call);
    const Value mean = reduce(kMean, x, dims);
    const Value deviation = x - mean;
    const std::string_view name = call.has("unbiased") ? "unbiased" : "correction";
    const Operand correction = call.has(name) ? Operand(call.tensor(name, x.dtype())) : 1;
    const Value count = full(call.graph(), x.dtype(), {}, product(permuted(x.shape(), dims)));
    const Value variance =
        reduce(kSum, deviation * deviation, dims) / maximum(count - correction, 0);
    Outputs outputs = finish(call, takes_root ? sqrt(variance) : variance);
    if (call.result_count() == 2) outputs.emplace_back(finish(call, mean));
    return outputs;
  };
}

Value vector_norm(Value x, double order, const Dims& dims) {
  if (order == 0) return reduce(kSum, cast(ne(x, 0), x.dtype()), dims);
  if (std::isinf(order)) return reduce(order > 0 ? kMax : kMin, abs(x), dims);
  if (order == 1 || product(permuted(x.shape(), dims)) == 1) return reduce(kSum, abs(x), dims);
  if (order == 2) return sqrt(reduce(kSum, x * x, dims));
  const Value total = reduce(kSum, apply(ScalarOp::kPow, {abs(x), order}), dims);
  return apply(ScalarOp::kPow, {total, 1 / order});
}

Value norm(Call& call) {
  const double order = call.has("ord") ? call.real("ord") : call.has("p") ? call.real("p") : 2;
  return finish(call, vector_norm(promoted(call), order, reduced_dims(call)));
}

// With an order and two dims it is a matrix norm, which is not a norm of the elements.
Value linalg_norm(Call& call) {
  if (call.has("ord") && reduced_dims(call).size() > 1) fail("a matrix norm is not supported");
  return norm(call);
}

// A `dim` of -1 does not count from the end here: it asks for the norm of the whole tensor.
Outputs weight_norm(Call& call) {
  const Value direction = promoted(call, "v");
  Dims dims = row_major(direction.rank());
  if (call.integer("dim") != -1) std::erase(dims, call.dim());
  const Value length = vector_norm(direction, 2, dims);
  const Value result = cast(direction * (promoted(call, "g") / length), call.result_dtype());
  if (call.result_count() == 1) return result;
  return {result, cast(length, call.result_dtype(1))};
}

Value logsumexp(Call& call) {
  const Value x = promoted(call);
  const Dims dims = reduced_dims(call);
  if (product(x.shape()) == 0) return finish(call, log(reduce(kSum, x, dims)));
  const Value largest = reduce(kMax, x, dims);
  const Value shift = where(eq(abs(largest), HUGE_VAL), 0, largest);
  return finish(call, log(reduce(kSum, exp(x - shift), dims)) + shift);
}

Value cosine_similarity(Call& call) {
  const Shape shape = broadcast_shapes(call.tensor("x1").shape(), call.tensor("x2").shape());
  const Dims dims = shape.empty() ? Dims() : Dims{call.dim("dim", static_cast<int>(shape.size()))};
  const auto unit = [&](std::string_view name) {
    const Value x = expand(promoted(call, name), shape);
    return x / maximum(vector_norm(x, 2, dims), call.real("eps"));
  };
  const Value result = reduce(kSum, unit("x1") * unit("x2"), dims);
  return cast(apply_keepdim(call, result, dims), call.result_dtype());
}

// The norm along the last dimension. That of no elements is 0, whatever the order.
Value distance(const Call& call, Value difference) {
  const Dims dims = difference.rank() == 0 ? Dims() : Dims{difference.rank() - 1};
  const bool is_empty = !dims.empty() && difference.size(-1) == 0;
  const Value result = vector_norm(difference, is_empty ? 1 : call.real("p"), dims);
  return cast(apply_keepdim(call, result, dims), call.result_dtype());
}

// From each row of `a` to each row of `b`.
Value all_distances(const Call& call, Value a, Value b) {
  return distance(call, unsqueeze(a, a.rank() - 1) - unsqueeze(b, b.rank() - 2));
}

// The same, with the differences of only some rows of `a` in memory at a time.
Value chunked_distances(const Call& call, Value a, Value b) {
  call.require(equal(a.size(-1), b.size(-1)), "expected rows of one size, found {} and {}",
               {a.size(-1), b.size(-1)});
  const auto batch_of = [](Value x) { return part_of(x.shape(), 0, x.rank() - 2); };
  Shape batch = broadcast_shapes(batch_of(a), batch_of(b));
  const Shape shape = joined(batch, {a.size(-2), b.size(-2)});
  if (product(batch_of(b)) == 1) {  // All of a's rows meet the same ones, so they are one list.
    a = reshape(a, with_joined_dims(a.shape(), 0, a.rank() - 1));
    b = reshape(b, {b.size(-2), b.size(-1)});
    batch.clear();
  }
  const Chunks chunks = chunks_within(a.size(-2), product(batch) * b.size(-2) * b.size(-1),
                                      product(a.shape()) + product(b.shape()) + product(shape));
  const Type type = {call.result_dtype(), joined(batch, {a.size(-2), b.size(-2)})};
  const auto some_rows = [&](const Chunk& chunk, const Values& read) {
    return all_distances(call, chunk.of(read[0], a.rank() - 2), read[1]);
  };
  return reshape(join_chunks(call, chunks, type, static_cast<int>(batch.size()), {a, b}, some_rows),
                 shape);
}

// As in PyTorch, many Euclidean distances come from a matrix product. That is less exact for close
// rows, but needs no memory for all the differences.
Value cdist(Call& call) {
  constexpr int64_t kAlways = 1;
  constexpr int64_t kNever = 2;
  constexpr int64_t kMaxRowsWithoutProduct = 25;
  const Value a = promoted(call, "x1");
  const Value b = promoted(call, "x2");
  const int64_t mode = call.has("compute_mode") ? call.integer("compute_mode") : 0;
  const bool is_large = max(a.size(-2), b.size(-2)).example() > kMaxRowsWithoutProduct;
  if (call.real("p") != 2 || mode == kNever || (mode != kAlways && !is_large)) {
    return chunked_distances(call, a, b);
  }
  const auto squares = [](Value x) { return reduce(kSum, x * x, {x.rank() - 1}); };
  const auto turned = [](Value x) { return transpose(x, x.rank() - 2, x.rank() - 1); };
  const Value squared = squares(a) - 2 * matmul(a, turned(b)) + turned(squares(b));
  return cast(sqrt(maximum(squared, 0)), call.result_dtype());
}

// The upper triangle of the distances, row by row. Shifting the rows in a circle by up to half
// their number meets every pair, and only those of the last shift can meet twice.
Value pdist(Call& call) {
  const Value x = promoted(call);
  const SymInt& rows = x.size(0);
  const SymInt& size = x.size(1);
  const SymInt pairs = floor_div(rows * (rows - 1), 2);
  const SymInt shifts = floor_div(rows, 2);
  const auto put_shifts = [&](const Chunk& chunk, const Values& now, const Values& read) {
    Strided layout = Strided::dense({shifts + 1, rows, size});
    layout.strides[0] = size;
    const Value shifted = slice(as_strided(read[0], layout), 0, chunk.start + 1, chunk.length);
    const Value i = iota(now[0].graph(), rows);
    const Value beyond = i + unsqueeze(iota(now[0].graph(), chunk.length) + (chunk.start + 1), 1);
    const Value j = where(lt(beyond, rows), beyond, beyond - rows);
    const Value low = minimum(i, j);
    const Value slots =
        apply(ScalarOp::kShiftRight, {low * (2 * rows - 3 - low), 1}) + maximum(i, j) - 1;
    return Values{put(now[0], 0, slots, distance(call, shifted - slice(read[0], 0, 0, rows)))};
  };
  // Beside its differences, each pair has a distance and a slot of twice that size.
  const Chunks chunks = chunks_within(shifts, rows * (size + 3), product(x.shape()) + pairs);
  const Value blank = full(call.graph(), call.result_dtype(), {pairs}, 0);
  return for_each_chunk(call, chunks, {blank}, {concat({x, x}, 0)}, put_shifts)[0];
}

}  // namespace

OpRows statistics_ops() {
  return {
      {"var var_mean(self, unbiased=True)", spread(false)},
      {"var.dim var_mean.dim(self, dim, unbiased=True, keepdim=False)", spread(false)},
      {"var.correction var_mean.correction(self, dim=None, correction=None, keepdim=False)",
       spread(false)},
      {"std std_mean(self, unbiased=True)", spread(true)},
      {"std.dim std_mean.dim(self, dim, unbiased=True, keepdim=False)", spread(true)},
      {"std.correction std_mean.correction(self, dim=None, correction=None, keepdim=False)",
       spread(true)},
      {"linalg_vector_norm(self, ord=2, dim=None, keepdim=False, dtype=None)", norm},
      {"linalg_norm(self, ord=None, dim=None, keepdim=False, dtype=None)", linalg_norm},
      {"frobenius_norm.dim(self, dim, keepdim=False)", norm},
      {"norm.Scalar(self, p=2)", norm},
      {"norm.ScalarOpt_dtype(self, p, dtype)", norm},
      {"norm.ScalarOpt_dim(self, p, dim, keepdim=False)", norm},
      {"norm.ScalarOpt_dim_dtype(self, p, dim, keepdim, dtype)", norm},
      {"_weight_norm _weight_norm_interface(v, g, dim=0)", weight_norm},
      {"logsumexp special_logsumexp(self, dim, keepdim=False)", logsumexp},
      {"cosine_similarity(x1, x2, dim=1, eps=1e-08)", cosine_similarity},
      {"pairwise_distance(x1, x2, p=2.0, eps=1e-06, keepdim=False)",
       [](Call& c) { return distance(c, promoted(c, "x1") - promoted(c, "x2") + c.real("eps")); }},
      {"cdist(x1, x2, p=2.0, compute_mode=None)", cdist},
      {"_cdist_forward(x1, x2, p, compute_mode)", cdist},
      {"pdist _pdist_forward(self, p=2.0)", pdist},
  };
}

}  // namespace rushlight::aten
