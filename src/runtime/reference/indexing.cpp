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

Status take(const Call& call) {
  const TensorView& x = call.inputs[0];
  const TensorView& positions = call.inputs[1];
  const TensorView& out = call.outputs[0];
  const int64_t dim = call.integers[0];
  for (Odometer at(out.shape()); !at.done(); at.advance()) {
    Index from = *at;
    const int64_t position = positions.as<int64_t>()[from[dim] * positions.strides[0]];
    RUSHLIGHT_TRY(redirect(from, x, dim, position, call.integers[1] != 0));
    store(out, offset_of(out, *at),
          x.layout == Layout::kStrided ? load(x, offset_of(x, from))
                                       : load_weight(x, channel_offset(x, from[0]), from[1]));
  }
  return {};
}

Status gather(const Call& call) {
  const TensorView& x = call.inputs[0];
  const TensorView& positions = call.inputs[1];
  const TensorView& out = call.outputs[0];
  for (Odometer at(out.shape()); !at.done(); at.advance()) {
    Index from = *at;
    const int64_t position = positions.as<int64_t>()[offset_of(positions, *at)];
    RUSHLIGHT_TRY(redirect(from, x, call.integers[0], position, false));
    store(out, offset_of(out, *at), load(x, offset_of(x, from)));
  }
  return {};
}

Status scatter(const Call& call) {
  const TensorView& positions = call.inputs[0];
  const TensorView& updates = call.inputs[1];
  const TensorView& out = call.outputs[0];
  const auto combiner = static_cast<Combiner>(call.integers[1]);
  for (Odometer at(positions.shape()); !at.done(); at.advance()) {
    Index to = *at;
    const int64_t position = positions.as<int64_t>()[offset_of(positions, *at)];
    RUSHLIGHT_TRY(redirect(to, out, call.integers[0], position, call.integers[2] != 0));
    const int64_t offset = offset_of(out, to);
    const Scalar update = load(updates, offset_of(updates, *at));
    store(out, offset, combine(combiner, out.dtype, load(out, offset), update));
  }
  return {};
}

}  // namespace rushlight::reference
