#include <algorithm>

#include "format/panels.h"
#include "runtime/reference/kernels.h"
#include "runtime/reference/scalar_ops.h"

namespace rushlight::reference {
namespace {

// Sets `index[dim]` to `position`, which is checked against `tensor`.
Status redirect(Index& index, const TensorView& tensor, int64_t dim, int64_t position, bool wraps) {
  const int64_t size = tensor.sizes[dim];
  index[dim] = wraps && position < 0 ? position + size : position;
  if (index[dim] < 0 || index[dim] >= size) return index_error(position, dim, size);
  return {};
}

}  // namespace

Status take(const Op::Take& op) {
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    Index from = *at;
    const int64_t position = op.positions.as<int64_t>()[from[op.dim] * op.positions.strides[0]];
    RUSHLIGHT_TRY(redirect(from, op.x, op.dim, position, op.wraps));
    store(op.out, offset_of(op.out, *at),
          op.x.layout == Layout::kStrided
              ? load(op.x, offset_of(op.x, from))
              : load_weight(op.x, channel_offset(op.x, from[0]), from[1]));
  }
  return {};
}

Status gather(const Op::Gather& op) {
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    Index from = *at;
    const int64_t position = op.positions.as<int64_t>()[offset_of(op.positions, *at)];
    RUSHLIGHT_TRY(redirect(from, op.x, op.dim, position, false));
    store(op.out, offset_of(op.out, *at), load(op.x, offset_of(op.x, from)));
  }
  return {};
}

Status scatter(const Op::Scatter& op) {
  for (Odometer at(op.positions.shape()); !at.done(); at.advance()) {
    Index to = *at;
    const int64_t position = op.positions.as<int64_t>()[offset_of(op.positions, *at)];
    RUSHLIGHT_TRY(redirect(to, op.out, op.dim, position, op.wraps));
    const int64_t offset = offset_of(op.out, to);
    const Scalar update = load(op.updates, offset_of(op.updates, *at));
    store(op.out, offset, combine(op.combiner, op.out.dtype, load(op.out, offset), update));
  }
  return {};
}

Status bag(const Op::Bag& op) {
  const auto entry = [](const TensorView& vector, int64_t i) {
    return load(vector, i * vector.strides[0]);
  };
  const int64_t count = op.positions.sizes[0];
  Index from{};
  for (int64_t i = 0; i < count; ++i)
    RUSHLIGHT_TRY(redirect(from, op.table, 0, entry(op.positions, i).integer(), false));
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    const int64_t end = std::min(entry(op.bounds, at[0] + 1).integer(), count);
    Scalar total = Scalar::of_real(0);
    double rows = 0;
    from = *at;
    for (int64_t i = std::max<int64_t>(entry(op.bounds, at[0]).integer(), 0); i < end; ++i) {
      RUSHLIGHT_TRY(redirect(from, op.table, 0, entry(op.positions, i).integer(), false));
      if (from[0] == op.padding) continue;
      const double weight = op.weights != nullptr ? entry(*op.weights, i).real() : 1;
      const Scalar next =
          Scalar::of_real(load(op.table, offset_of(op.table, from)).real() * weight);
      total = rows++ == 0 ? next : combine(op.combiner, DType::kF64, total, next);
    }
    if (op.combiner == Combiner::kMean && rows > 0) total = Scalar::of_real(total.real() / rows);
    store(op.out, offset_of(op.out, *at), total);
  }
  return {};
}

Status nonzero(const Op::Nonzero& op) {
  int64_t position = 0;
  int64_t found = 0;
  for (Odometer at(op.shape); !at.done() && found < op.count; at.advance()) {
    if (load(op.x, position++ * op.x.strides[0]).integer() == 0) continue;
    for (int dim = 0; dim < op.out.sizes[1]; ++dim)
      op.out.as<int64_t>()[offset_of(op.out, {found, dim})] = at[dim];
    ++found;
  }
  return {};
}

}  // namespace rushlight::reference
