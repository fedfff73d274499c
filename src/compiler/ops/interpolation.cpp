#include "compiler/ops/interpolation.h"

#include <utility>

#include "compiler/ops/assembly.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/kernel_op.h"
#include "compiler/ops/reductions.h"

namespace rushlight {
namespace {

Value below_one(Value x, double slope) { return ((slope + 2) * x - (slope + 3)) * x * x + 1; }
Value below_two(Value x, double slope) {
  return ((slope * x - 5 * slope) * x + 8 * slope) * x - 4 * slope;
}

Type infer_resample(const NodeOp::Resample& op, Inference& rules) {
  rules.expect(op.x.rank() == 4 && is_float(op.x.dtype()), "floats [B, C, H, W]");
  Shape shape = op.x.shape();
  const auto resize = [&](int dim, Value positions, const Value* weights) {
    rules.expect(positions.rank() == 2 && positions.dtype() == DType::kI64 && weights != nullptr &&
                     weights->dtype() == op.x.dtype(),
                 "a matrix of int64 positions, and weights of x's dtype");
    rules.require_shape(*weights, positions.shape(), "the weights");
    if (!op.skips) rules.require(less(0, shape[dim]), "expected something to resize");
    shape[dim] = positions.size(0);
  };
  resize(3, op.columns, &op.column_weights);
  if (op.rows != nullptr) resize(2, *op.rows, op.row_weights);
  return {op.x.dtype(), shape};
}

Value sum_of_takes(Value x, const AxisTaps& taps, bool skips) {
  constexpr int64_t kMaxUnrolled = 4;
  const int dim = taps.dim;
  const Value inside = clamped_positions(taps.positions, x.size(dim));
  const SymInt& count = inside.size(1);
  if (!skips && count.is_constant() && count.value() > 0 && count.value() <= kMaxUnrolled) {
    Value sum;
    for (int64_t tap = 0; tap < count.value(); ++tap) {
      const Value term =
          take(x, dim, select(inside, 1, tap)) * along(select(taps.weights, 1, tap), dim, x.rank());
      sum = sum ? sum + term : term;
    }
    return sum;
  }
  const Shape lined_up = joined(inside.shape(), Shape(x.rank() - dim - 1, 1));
  Value terms = take(x, dim, inside) * reshape(taps.weights, lined_up);
  if (skips) terms = where(reshape(eq(inside, taps.positions), lined_up), terms, 0);
  return squeeze(reduce(Combiner::kSum, terms, {dim + 1}), dim + 1);
}

Value resample_by_takes(const Node& node) {
  const NodeOp::Resample op{node};
  const Value x = sum_of_takes(op.x, {3, op.columns, op.column_weights}, op.skips);
  return op.rows != nullptr ? sum_of_takes(x, {2, *op.rows, *op.row_weights}, op.skips) : x;
}

Value add_resample(Value x, std::span<const AxisTaps> axes, bool skips) {
  Values inputs = {x};
  for (const AxisTaps& taps : axes) inputs.insert(inputs.end(), {taps.positions, taps.weights});
  return decomposed_unless_float32(x.graph().add(kResample, inputs, {SymInt(skips)}));
}

// One `resample` mixes the rows first. If that makes many more of them, the costlier mixing of
// columns goes first instead, and whole lines of its result are mixed into the rows.
Value resample_planes(Value x, const AxisTaps& columns, const AxisTaps& rows, bool skips) {
  constexpr int64_t kManyMore = 3;
  if (rows.positions.size(0).example() < kManyMore * x.size(2).example())
    return add_resample(x, std::array{columns, rows}, skips);
  const Value widened = add_resample(x, {&columns, 1}, skips);
  return transpose(add_resample(transpose(widened, 2, 3), {&rows, 1}, skips), 2, 3);
}

Value resample_along(Value x, const AxisTaps& taps, bool skips) {
  const int last = x.rank() - 1;
  const Value lines = move_dim(x, taps.dim, last);
  const Shape outer = part_of(lines.shape(), 0, last);
  const Shape image = last == 1 ? Shape{1, outer[0], 1, x.size(taps.dim)}
                                : Shape{outer.at(0), outer.at(1), product(part_of(outer, 2, last)),
                                        x.size(taps.dim)};
  const Value resized = add_resample(reshape(lines, image), {&taps, 1}, skips);
  return move_dim(reshape(resized, joined(outer, {resized.size(3)})), last, taps.dim);
}

Type infer_grid_sample(const NodeOp::GridSample& op, Inference& rules) {
  const Value x = op.x;
  rules.expect_same_dtype(2);
  rules.expect(is_float(x.dtype()) && x.rank() >= 3 && x.rank() <= 5 && op.points.rank() == 3,
               "floats with 1 to 3 spatial dimensions, and points [B, P, A]");
  rules.require_shape(op.points, {x.size(0), op.points.size(1), x.rank() - 2}, "the points");
  for (int dim = 1; dim < x.rank() - 1; ++dim)
    rules.require(less(0, x.size(dim)), "expected something to sample");
  return {x.dtype(), {x.size(0), op.points.size(1), x.size(-1)}};
}

// Where the padding at a coordinate comes from.
Value padding_source(const NodeOp::GridSample& op, Value at, const SymInt& size) {
  if (op.beyond != Beyond::kReflection) return op.beyond == Beyond::kZeros ? at : clipped(at, size);
  const bool has_edges = op.frame == GridFrame::kEdges;
  const double mirror = has_edges ? -0.5 : 0;
  const SymInt period = 2 * (has_edges ? size : size - 1);
  const Value distance = abs(at - mirror);
  const Value rest = distance - apply(ScalarOp::kTrunc, {distance / period}) * period;
  return clipped(minimum(rest, period - rest) + mirror, size);
}

// One neighbour of each point, along one dimension.
struct GridTap {
  Value at;
  Value weight;
};

std::vector<GridTap> grid_taps(const NodeOp::GridSample& op, Value point, const SymInt& size) {
  const bool is_cubic = op.interpolation == Interpolation::kCubic;
  Value at = op.frame == GridFrame::kEdges     ? ((point + 1) * size - 1) / 2
             : op.frame == GridFrame::kCentres ? (point + 1) * (size - 1) / 2
                                               : point;
  if (!is_cubic) at = padding_source(op, at, size);
  if (op.interpolation == Interpolation::kNearest)
    return {{apply(ScalarOp::kRound, {at}), full(at.graph(), at.dtype(), {}, 1)}};
  const Value whole = apply(ScalarOp::kFloor, {at});
  std::vector<GridTap> taps;
  for (const Value weight : is_cubic ? cubic_weights(at - whole) : linear_weights(at - whole)) {
    taps.push_back({is_cubic ? padding_source(op, whole + (std::ssize(taps) - 1), size)
                             : whole + std::ssize(taps),
                    weight});
  }
  return taps;
}

Value grid_sample_by_gathers(const Node& node) {
  // One neighbour of each point, in all the dimensions so far.
  struct Neighbour {
    Value position;
    Value is_inside;
    Value weight;
  };
  const NodeOp::GridSample op{node};
  const Value x = op.x;
  const int axes = x.rank() - 2;
  Graph& graph = x.graph();
  std::vector<Neighbour> neighbours = {{full(graph, DType::kI64, {}, 0),
                                        full(graph, DType::kBool, {}, 1),
                                        full(graph, x.dtype(), {}, 1)}};
  for (int dim = 1; dim <= axes; ++dim) {
    const SymInt& size = x.size(dim);
    const std::vector<GridTap> taps = grid_taps(op, slice(op.points, 2, axes - dim, 1), size);
    for (const Neighbour& outer : std::exchange(neighbours, {})) {
      for (const auto& [at, weight] : taps) {
        neighbours.push_back({outer.position * size + cast(clipped(at, size), DType::kI64),
                              outer.is_inside & le(0, at) & lt(at, size), outer.weight * weight});
      }
    }
  }
  const Value flat = reshape(x, {x.size(0), product(part_of(x.shape(), 1, axes + 1)), x.size(-1)});
  Value sum;
  for (const auto& [position, is_inside, weight] : neighbours) {
    const Value taken =
        gather(flat, 1, expand(position, with_size(flat.shape(), 1, op.points.size(1))));
    const Value term = where(is_inside, taken, 0) * weight;
    sum = sum ? sum + term : term;
  }
  return sum;
}

}  // namespace

const OpDef kResample = kernel_op<NodeOp::Resample, infer_resample>("resample", resample_by_takes);
const OpDef kGridSample =
    kernel_op<NodeOp::GridSample, infer_grid_sample>("grid_sample", grid_sample_by_gathers);

Values linear_weights(Value fraction) { return {1 - fraction, fraction}; }

Values cubic_weights(Value fraction) {
  constexpr double kSlope = -0.75;
  return {below_two(fraction + 1, kSlope), below_one(fraction, kSlope),
          below_one(1 - fraction, kSlope), below_two(2 - fraction, kSlope)};
}

Value cubic_filter(Value distance, double slope) {
  return where(lt(distance, 1), below_one(distance, slope),
               where(lt(distance, 2), below_two(distance, slope), 0));
}

Value clipped(Value at, const SymInt& size) { return where(lt(0, at), minimum(at, size - 1), 0); }

Value clamped_positions(Value at, const SymInt& size) {
  return maximum(minimum(cast(at, DType::kI64), size - 1), 0);
}

AxisTaps taps_around(Value x, int dim, Value at, Values (*weights)(Value fraction)) {
  const Value column = unsqueeze(at, 1);
  const Value whole = minimum(apply(ScalarOp::kFloor, {column}), x.size(dim) - 1);
  const Values each = weights(minimum(column - whole, 1));
  const int64_t count = std::ssize(each);
  return {dim, cast(whole, DType::kI64) + (iota(x.graph(), count) + (1 - count / 2)),
          concat(each, 1)};
}

Value resample(Value x, std::span<const AxisTaps> axes, bool skips) {
  const int rank = x.rank();
  if ((rank == 4 || rank == 5) && axes.size() > 1 && axes[1].dim == rank - 2) {
    // With the channels next to the planes, this is a view whether they are first or last.
    const Value volume = rank == 5 ? transpose(x, 1, 2) : x;
    const Shape outer = part_of(volume.shape(), 0, rank - 2);
    const Shape image = {product(part_of(outer, 0, rank - 3)), x.size(1), x.size(-2), x.size(-1)};
    x = resample_planes(reshape(volume, image), axes[0], axes[1], skips);
    x = reshape(x, joined(outer, part_of(x.shape(), 2, 4)));
    if (rank == 5) x = transpose(x, 1, 2);
    axes = axes.subspan(2);
  }
  for (const AxisTaps& taps : axes) x = resample_along(x, taps, skips);
  return x;
}

Value grid_sample(Value x, Value points, Interpolation interpolation, Beyond beyond,
                  GridFrame frame) {
  const auto number = [](auto mode) { return SymInt(static_cast<int64_t>(mode)); };
  return decomposed_unless_float32(x.graph().add(
      kGridSample, {x, points}, {number(interpolation), number(beyond), number(frame)}));
}

}  // namespace rushlight
