// F.grid_sample and F.affine_grid, in two dimensions or three.
#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/interpolation.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// PyTorch's numbers.
enum class Interpolation : uint8_t { kLinear, kNearest, kCubic };
enum class Padding : uint8_t { kZeros, kBorder, kReflection };

template <class Mode>
Mode mode_of(const Call& call, std::string_view name) {
  const int64_t number = call.integer(name);
  if (number < 0 || number > 2) fail("expected {} to be 0, 1 or 2, found {}", name, number);
  return static_cast<Mode>(number);
}

// Where the padding at a coordinate comes from.
Value padded(const Call& call, Value at, const SymInt& size) {
  const auto padding = mode_of<Padding>(call, "padding_mode");
  if (padding != Padding::kReflection) return padding == Padding::kZeros ? at : clipped(at, size);
  const bool aligns_corners = call.flag("align_corners");
  const double mirror = aligns_corners ? 0 : -0.5;
  const SymInt period = 2 * (aligns_corners ? size - 1 : size);
  const Value distance = abs(at - mirror);
  const Value rest = distance - apply(ScalarOp::kTrunc, {distance / period}) * period;
  return clipped(minimum(rest, period - rest) + mirror, size);
}

// One neighbour of each point, along one dimension.
struct Tap {
  Value at;
  Value weight;
};

// `point` is -1 at one edge and 1 at the other.
std::vector<Tap> taps_around(const Call& call, Value point, const SymInt& size) {
  const auto mode = mode_of<Interpolation>(call, "interpolation_mode");
  const bool is_cubic = mode == Interpolation::kCubic;
  Value at =
      call.flag("align_corners") ? (point + 1) * (size - 1) / 2 : ((point + 1) * size - 1) / 2;
  if (!is_cubic) at = padded(call, at, size);
  if (mode == Interpolation::kNearest) {
    return {{apply(ScalarOp::kRound, {at}), full(at.graph(), at.dtype(), {}, 1)}};
  }
  const Value whole = apply(ScalarOp::kFloor, {at});
  std::vector<Tap> taps;
  for (const Value weight : is_cubic ? cubic_weights(at - whole) : linear_weights(at - whole)) {
    taps.push_back(
        {is_cubic ? padded(call, whole + (std::ssize(taps) - 1), size) : whole + std::ssize(taps),
         weight});
  }
  return taps;
}

// One neighbour of each point, in all the dimensions so far.
struct Neighbour {
  Value position;
  Value is_inside;
  Value weight;
};

Value grid_sample(Call& call) {
  const Value x = widened(call.self());
  const Value grid = widened(call.tensor("grid"));
  const int axes = x.rank() - 2;
  if (axes < 1 || grid.rank() != x.rank()) fail("expected a grid of the input's rank");
  const Shape sizes = part_of(grid.shape(), 1, axes + 1);
  const Value points = reshape(grid, {x.size(0), 1, product(sizes), axes});

  rushlight::Graph& graph = call.graph();
  std::vector<Neighbour> neighbours = {{full(graph, DType::kI64, {}, 0),
                                        full(graph, DType::kBool, {}, 1),
                                        full(graph, x.dtype(), {}, 1)}};
  for (int axis = 0; axis < axes; ++axis) {
    const SymInt& size = x.size(axis + 2);
    const std::vector<Tap> taps = taps_around(call, select(points, 3, axes - 1 - axis), size);
    for (const Neighbour& outer : std::exchange(neighbours, {})) {
      for (const auto& [at, weight] : taps) {
        neighbours.push_back({outer.position * size + cast(clipped(at, size), DType::kI64),
                              outer.is_inside & le(0, at) & lt(at, size), outer.weight * weight});
      }
    }
  }

  const Value flat = reshape(x, {x.size(0), x.size(1), product(part_of(x.shape(), 2, x.rank()))});
  Value sum;
  for (const auto& [position, is_inside, weight] : neighbours) {
    const Value taken =
        gather(flat, 2, expand(position, with_size(flat.shape(), 2, product(sizes))));
    const Value term = where(is_inside, taken, 0) * weight;
    sum = sum ? sum + term : term;
  }
  return cast(reshape(sum, joined({x.size(0), x.size(1)}, sizes)), call.result_dtype());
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

Value clipped(Value at, const SymInt& size) { return where(lt(0, at), minimum(at, size - 1), 0); }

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
       grid_sample},
      {"affine_grid_generator(theta, size, align_corners)", affine_grid},
  };
}

}  // namespace rushlight::aten
