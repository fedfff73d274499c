// F.grid_sample and F.affine_grid, in two dimensions or three.
#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/interpolation.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// The modes have PyTorch's numbers.
template <class Mode>
Mode mode_of(const Call& call, std::string_view name) {
  const int64_t number = call.integer(name);
  if (number < 0 || number > 2) fail("expected {} to be 0, 1 or 2, found {}", name, number);
  return static_cast<Mode>(number);
}

Value sample_at_grid(Call& call) {
  const Value x = widened(call.self());
  const Value grid = call.tensor("grid", x.dtype());
  const int axes = x.rank() - 2;
  if (axes < 1 || grid.rank() != x.rank()) fail("expected a grid of the input's rank");
  const Shape sizes = joined({x.size(0)}, part_of(grid.shape(), 1, axes + 1));
  const Value points = reshape(grid, {x.size(0), product(part_of(sizes, 1, axes + 1)), axes});
  const Value samples = grid_sample(
      move_dim(x, 1, axes + 1), points, mode_of<Interpolation>(call, "interpolation_mode"),
      mode_of<Beyond>(call, "padding_mode"),
      call.flag("align_corners") ? GridFrame::kCentres : GridFrame::kEdges);
  return cast(move_dim(reshape(samples, joined(sizes, {x.size(1)})), axes + 1, 1),
              call.result_dtype());
}

Value affine_grid(Call& call) {
  const Value theta = widened(call.self());
  const Shape sizes = call.sizes("size");
  const auto rank = static_cast<int>(sizes.size());
  const int axes = rank - 2;
  if (axes < 1 || theta.rank() != 3) fail("expected a batch of matrices, and an image's sizes");
  const Shape lined_up = joined(joined({theta.size(0)}, Shape(axes, 1)), {axes});
  const auto column = [&](int index) { return reshape(select(theta, 2, index), lined_up); };
  Value grid = column(axes);
  for (int axis = 0; axis < axes; ++axis) {
    const SymInt& size = sizes[axis + 2];
    const Value steps = cast(iota(call.graph(), size) * 2 - (size - 1), theta.dtype());
    const Value point = steps / (call.flag("align_corners") ? max(size - 1, 1) : size);
    grid = grid + along(point, axis + 1, rank) * column(axes - 1 - axis);
  }
  return cast(grid, call.result_dtype());
}

}  // namespace

// Only `as_strided` demands that order of its operand. A `take` would follow any strides, slowly.
Value pixel_table(Value planes) {
  return as_strided(transpose(planes, 1, 2),
                    Strided::dense({planes.size(0) * planes.size(2), planes.size(1)}));
}

OpRows grid_sampling_ops() {
  return {
      {"grid_sampler grid_sampler_2d grid_sampler_3d(input, grid, interpolation_mode, "
       "padding_mode, "
       "align_corners)",
       sample_at_grid},
      {"affine_grid_generator(theta, size, align_corners)", affine_grid},
  };
}

}  // namespace rushlight::aten
