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

}  // namespace rushlight::reference
