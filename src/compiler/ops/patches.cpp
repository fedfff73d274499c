#include "compiler/ops/patches.h"

#include "compiler/ops/assembly.h"
#include "support/error.h"

namespace rushlight {

Value patches(Value x, const Shape& window, const WindowParams& params) {
  Shape counts;
  for (int axis = 0; axis < x.rank() - 2; ++axis) {
    counts.push_back(window_count(x.size(axis + 2), window[axis], params, axis));
    x = pad(x, axis + 2, params.pads_before[axis], params.pads_after[axis], 0);
    x.graph().require({less(0, counts[axis]),
                       "a window of {} does not fit a padded input of size {}",
                       {window[axis], x.size(axis + 2)}});
  }
  Strided layout = Strided::dense(x.shape());
  for (int axis = 0; axis < x.rank() - 2; ++axis) {
    const SymInt unit = layout.strides[axis + 2];
    layout.sizes[axis + 2] = window[axis];
    layout.strides[axis + 2] = unit * params.dilations[axis];
    layout.sizes.push_back(counts[axis]);
    layout.strides.push_back(unit * params.strides[axis]);
  }
  return as_strided(x, layout);
}

Value overlap_add(Value pieces, int dim, int64_t step) {
  if (step <= 0) fail("expected a positive step, found {}", step);
  const SymInt& count = pieces.size(dim);
  const SymInt& length = pieces.size(dim + 1);
  // The same block of `step` elements in each piece overlaps none of the others.
  const int64_t blocks = ceil_div(length, step).value();
  const Value whole = pad(pieces, dim + 1, 0, blocks * step - length, 0);
  Value sum = pad(slice(whole, dim + 1, 0, step), dim, 0, blocks - 1, 0);
  for (int64_t block = 1; block < blocks; ++block) {
    const Value part = slice(sum, dim, block, count) + slice(whole, dim + 1, block * step, step);
    sum = update_slice(sum, part, dim, block);
  }
  Shape shape = with_size(sum.shape(), dim, sum.size(dim) * step);
  shape.erase(shape.begin() + dim + 1);
  return slice(reshape(sum, shape), dim, 0, (count - 1) * step + length);
}

}  // namespace rushlight
