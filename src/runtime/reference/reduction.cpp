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

}  // namespace

Status reduce(const Call& call) {
  const TensorView& x = call.inputs[0];
  const TensorView& out = call.outputs[0];
  const auto combiner = static_cast<Combiner>(call.integers[0]);
  TensorView block = x;  // The elements that one output covers.
  block.sizes.fill(1);
  for (const int64_t dim : call.integers.subspan(1)) block.sizes[dim] = x.sizes[dim];

  for (Odometer at(out.shape()); !at.done(); at.advance()) {
    Scalar total = identity(combiner, x.dtype);
    int64_t count = 0;
    for (Odometer within(block.shape()); !within.done(); within.advance(), ++count) {
      const Scalar next = load(x, offset_of(x, *at) + offset_of(x, *within));
      total = count == 0 ? next : combine(combiner, x.dtype, total, next);
    }
    if (combiner == Combiner::kMean) {
      total = Scalar::of_real(total.real() / static_cast<double>(count));
    }
    store(out, offset_of(out, *at), total);
  }
  return {};
}

Status arg_reduce(const Call& call) {
  const TensorView& x = call.inputs[0];
  const TensorView& out = call.outputs[0];
  const auto combiner = static_cast<Combiner>(call.integers[0]);
  const int64_t dim = call.integers[1];
  for (Odometer at(out.shape()); !at.done(); at.advance()) {
    const auto element = [&](int64_t i) { return load(x, offset_of(x, *at) + i * x.strides[dim]); };
    int64_t best = 0;
    for (int64_t i = 1; i < x.sizes[dim]; ++i) {
      if (beats(combiner, x.dtype, element(i), element(best))) best = i;
    }
    out.as<int64_t>()[offset_of(out, *at)] = best;
  }
  return {};
}

Status scan(const Call& call) {
  const TensorView& x = call.inputs[0];
  const TensorView& out = call.outputs[0];
  const auto combiner = static_cast<Combiner>(call.integers[0]);
  const auto dim = static_cast<int>(call.integers[1]);
  for (Odometer at = Odometer::lines(x, dim); !at.done(); at.advance()) {
    Scalar total;
    for (int64_t i = 0; i < x.sizes[dim]; ++i) {
      const Scalar next = load(x, offset_of(x, *at) + i * x.strides[dim]);
      total = i == 0 ? next : combine(combiner, x.dtype, total, next);
      store(out, offset_of(out, *at) + i * out.strides[dim], total);
    }
  }
  return {};
}

}  // namespace rushlight::reference
