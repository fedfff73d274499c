#include <cmath>

#include "runtime/reference/kernels.h"
#include "runtime/reference/scalar_ops.h"

namespace rushlight::reference {
namespace {

// What an empty range reduces to. The compiler refuses an empty maximum or minimum.
Scalar identity(Combiner combiner, DType dtype) {
  return convert(Scalar::of_integer(combiner == Combiner::kProduct ? 1 : 0), DType::kI64, dtype);
}

bool beats(Combiner combiner, DType dtype, Scalar next, Scalar best) {
  const bool wants_max = combiner == Combiner::kMax;
  if (!is_float(dtype)) {
    return wants_max ? next.integer() > best.integer() : next.integer() < best.integer();
  }
  if (std::isnan(best.real())) return false;
  return !(wants_max ? next.real() <= best.real() : next.real() >= best.real());
}

// `value_at(index)` gives an element of a tensor of x's shape, or nothing on a division by zero.
// The output has size 1 in each dimension that is reduced.
Status reduce_values(const TensorView& x, Combiner combiner, const TensorView& out,
                     const auto& value_at) {
  TensorView block = x;  // The elements that one output covers.
  for (int dim = 0; dim < x.rank; ++dim) {
    if (out.sizes[dim] != 1) block.sizes[dim] = 1;
  }
  for (Odometer at(out.shape()); !at.done(); at.advance()) {
    Scalar total = identity(combiner, out.dtype);
    int64_t count = 0;
    for (Odometer within(block.shape()); !within.done(); within.advance(), ++count) {
      Index index = *at;
      for (int dim = 0; dim < x.rank; ++dim) index[dim] += within[dim];
      const std::optional<Scalar> next = value_at(index);
      if (!next) return division_by_zero();
      total = count == 0 ? *next : combine(combiner, out.dtype, total, *next);
    }
    if (combiner == Combiner::kMean) {
      total = Scalar::of_real(total.real() / static_cast<double>(count));
    }
    store(out, offset_of(out, *at), total);
  }
  return {};
}

}  // namespace

Status reduce(const Op::Reduce& op) {
  return reduce_values(op.x, op.combiner, op.out,
                       [&](const Index& index) { return load(op.x, offset_of(op.x, index)); });
}

Status map_reduce(const Op::MapReduce& op) {
  return reduce_values(op.formula.inputs[0], op.combiner, op.out,
                       [&](const Index& index) { return evaluate_at(op.formula, index); });
}

Status arg_reduce(const Op::ArgReduce& op) {
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    const auto element = [&](int64_t i) {
      return load(op.x, offset_of(op.x, *at) + i * op.x.strides[op.dim]);
    };
    int64_t best = 0;
    for (int64_t i = 1; i < op.x.sizes[op.dim]; ++i) {
      if (beats(op.combiner, op.x.dtype, element(i), element(best))) best = i;
    }
    op.out.as<int64_t>()[offset_of(op.out, *at)] = best;
  }
  return {};
}

Status scan(const Op::Scan& op) {
  const auto dim = static_cast<int>(op.dim);
  for (Odometer at = Odometer::lines(op.x, dim); !at.done(); at.advance()) {
    Scalar total;
    for (int64_t i = 0; i < op.x.sizes[dim]; ++i) {
      const Scalar next = load(op.x, offset_of(op.x, *at) + i * op.x.strides[dim]);
      total = i == 0 ? next : combine(op.combiner, op.x.dtype, total, next);
      store(op.out, offset_of(op.out, *at) + i * op.out.strides[dim], total);
    }
  }
  return {};
}

}  // namespace rushlight::reference
