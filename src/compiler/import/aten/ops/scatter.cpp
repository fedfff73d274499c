// Writing, or accumulating, at positions along one dimension.
#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

using enum Combiner;

Combiner combiner_named(const std::string& name) {
  if (name == "sum" || name == "add") return kSum;
  if (name == "prod" || name == "multiply") return kProduct;
  if (name == "mean") return kMean;
  if (name == "amax") return kMax;
  if (name == "amin") return kMin;
  fail("expected a reduction of sum, prod, mean, amax or amin, found '{}'", name);
}

// Gives `base` with `updates` joined into it at positions that the function holds.
using Writer = std::function<Value(Value base, Value updates, Combiner combiner)>;

Value accumulate(const Writer& write, Value base, Value updates, Combiner combiner,
                 bool includes_base) {
  const auto like = [](Value x, int number) {
    return full(x.graph(), x.dtype(), x.shape(), number);
  };
  if (!includes_base) {
    // A maximum or minimum can start from any one of its own elements.
    const bool picks = combiner == kMax || combiner == kMin;
    base = write(base, picks ? updates : like(updates, combiner == kProduct ? 1 : 0), kReplace);
  }
  if (combiner != kMean) return write(base, updates, combiner);
  const Value total = write(widened(base), widened(updates), kSum);
  const Value count = write(like(total, includes_base ? 1 : 0), like(widened(updates), 1), kSum);
  const ScalarOp divide = is_float(total.dtype()) ? ScalarOp::kDiv : ScalarOp::kFloorDivide;
  return cast(apply(divide, {total, maximum(count, 1)}), base.dtype());
}

Value write_self(const Call& call, const Writer& write, Value updates, Combiner combiner) {
  if (call.has("reduce")) combiner = combiner_named(call.text("reduce"));
  const bool includes_self = !call.has("include_self") || call.flag("include_self");
  return reshape(accumulate(write, at_least_vector(call.self()), updates, combiner, includes_self),
                 call.self().shape());
}

// The index gives a position for each element.
std::function<Outputs(Call&)> scatter_elements(Combiner combiner) {
  return [combiner](Call& call) {
    const Value positions = at_least_vector(call.tensor("index"));
    if (product(positions.shape()) == 0) return call.self();
    Value updates = call.tensor(call.has("src") ? "src" : "value", call.self().dtype());
    for (int dim = 0; dim < std::min(updates.rank(), positions.rank()); ++dim) {
      updates = slice(updates, dim, 0, positions.size(dim));
    }
    const Writer write = [&](Value base, Value values, Combiner how) {
      return scatter(base, call.dim(), positions, values, how);
    };
    return write_self(call, write, expand(updates, positions.shape()), combiner);
  };
}

// The index gives a position for each slice.
Value scatter_slices(const Call& call, Value updates, Combiner combiner, bool wraps = false) {
  const Value positions = flatten(call.tensor("index"));
  const Shape shape =
      with_size(at_least_vector(call.self()).shape(), call.dim(), positions.size(0));
  const Writer write = [&](Value base, Value values, Combiner how) {
    return put(base, call.dim(), positions, values, how, wraps);
  };
  return write_self(call, write, expand(cast(updates, call.self().dtype()), shape), combiner);
}

Value index_add(Call& call) {
  const Value source = call.tensor("source");
  return scatter_slices(
      call, call.real("alpha") == 1 ? source : source * call.tensor("alpha", source.dtype()), kSum);
}

Value put_flat(Call& call) {
  const Value written =
      put(flatten(call.self()), 0, flatten(call.tensor("index")), flatten(call.tensor("source")),
          call.flag("accumulate") ? kSum : kReplace, kWraps);
  return reshape(written, call.self().shape());
}

Value masked_scatter(Call& call) {
  const Shape shape = broadcast_shapes(call.self().shape(), call.tensor("mask").shape());
  const Value positions = nonzero_positions(call, expand(call.tensor("mask"), shape));
  const Value source = flatten(call.tensor("source"));
  call.require(less_equal(positions.size(0), source.size(0)),
               "masked_scatter: expected a source of at least {} elements, found {}",
               {positions.size(0), source.size(0)});
  const Value updates = slice(source, 0, 0, positions.size(0));
  return reshape(scatter(flatten(expand(call.self(), shape)), 0, positions, updates), shape);
}

Value bincount(Call& call) {
  const Value positions = call.tensor("self", DType::kI64);
  const Value last = reduce(kMax, pad(positions, 0, 1, 0, -1), {0});
  const SymInt used = call.scope().read_integer(last + 1, {0, INT64_MAX});
  const DType dtype = call.result_dtype();
  const Operand weights = call.has("weights") ? Operand(call.tensor("weights")) : 1;
  return scatter(full(call.graph(), dtype, {max(used, call.size("minlength"))}, 0), 0, positions,
                 full(call.graph(), dtype, positions.shape(), weights), kSum);
}

Value histc(Call& call) {
  const Value x = flatten(widened(call.self()));
  Value low = call.tensor("min", x.dtype());
  Value high = call.tensor("max", x.dtype());
  if (call.real("min") == call.real("max") && x.size(0) != 0) {
    low = reduce(kMin, x, {0});
    high = reduce(kMax, x, {0});
  }
  const Value margin = cast(eq(low, high), x.dtype());
  const SymInt bins = call.size("bins");
  const Value bin = cast((x - (low - margin)) * bins / (high - low + 2 * margin), DType::kI64);
  // What is out of range goes to one more bin, which is dropped.
  const Value slots = where(le(low, x) & le(x, high), minimum(bin, bins - 1), bins);
  const Value counts = scatter(full(call.graph(), DType::kI64, {bins + 1}, 0), 0, slots,
                               full(call.graph(), DType::kI64, x.shape(), 1), kSum);
  return cast(slice(counts, 0, 0, bins), call.result_dtype());
}

}  // namespace

OpRows scatter_ops() {
  return {
      {"scatter.src(self, dim, index, src)", scatter_elements(kReplace)},
      {"scatter.value(self, dim, index, value)", scatter_elements(kReplace)},
      {"scatter.reduce(self, dim, index, src, reduce)", scatter_elements(kSum)},
      {"scatter.value_reduce(self, dim, index, value, reduce)", scatter_elements(kSum)},
      {"scatter_add(self, dim, index, src)", scatter_elements(kSum)},
      {"scatter_reduce.two(self, dim, index, src, reduce, include_self=True)",
       scatter_elements(kSum)},
      {"index_copy(self, dim, index, source)",
       [](Call& c) { return scatter_slices(c, c.tensor("source"), kReplace); }},
      {"index_fill.int_Scalar index_fill.int_Tensor(self, dim, index, value)",
       [](Call& c) { return scatter_slices(c, c.tensor("value"), kReplace, kWraps); }},
      {"index_add(self, dim, index, source, alpha=1)", index_add},
      {"index_reduce(self, dim, index, source, reduce, include_self=True)",
       [](Call& c) { return scatter_slices(c, c.tensor("source"), kSum); }},
      {"put(self, index, source, accumulate=False)", put_flat},
      {"masked_scatter(self, mask, source)", masked_scatter},
      {"bincount(self, weights=None, minlength=0)", bincount},
      {"histc(self, bins=100, min=0, max=0)", histc},
  };
}

}  // namespace rushlight::aten
