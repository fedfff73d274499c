// Reading and writing at positions that come from data.
#include "compiler/backends/gpu/accessors.h"
#include "compiler/backends/gpu/kernels.h"
#include "compiler/backends/gpu/scalars.h"

namespace rushlight::gpu {
namespace {

// A scatter's updates are applied in order, so many in one invocation. Drivers limit its loops.
constexpr int64_t kUpdatesInRound = 16'384;

// With the sizes of `like`, and not moving along `dim`.
Placement held_at_start(Placement tensor, int dim, const Placement& like) {
  tensor.where.sizes = like.where.sizes;
  tensor.where.strides[dim] = 0;
  return tensor;
}

// A vector, as a tensor of the shape of `like` that changes only along `dim`.
Placement spread_along(Placement vector, int dim, const Placement& like) {
  Shape strides(like.where.rank());
  strides[dim] = vector.where.strides[0];
  vector.where = {like.where.sizes, strides, vector.where.offset};
  return vector;
}

ShaderSource gather(const auto& op, const Placement& positions, bool wraps, ShaderBuilder& shader) {
  const Placement& y = op.out;
  const auto dim = static_cast<int>(op.dim);
  const Dims order = y.where.order();
  define_dimension(shader, op.x, dim, wraps);
  add_tensor(shader, "x", held_at_start(op.x, dim, y), order);
  add_tensor(shader, "positions", positions, order);
  add_tensor(shader, "y", y, order);
  shader.define("ITEMS", product(y.where.sizes));
  return shader.finish("gather", Geometry::kElements, {product(y.where.sizes)});
}

// Rows of a table that may be packed. `copy_element` has been defined.
ShaderSource take_rows(const auto& op, const Placement& table, ShaderBuilder& shader) {
  const Placement& y = op.out;
  define_dimension(shader, table, 0, op.wraps);
  add_weight(shader, "w", table);
  add_tensor(shader, "positions", op.positions, {0});
  add_tensor(shader, "y", y, {0}, 1);
  shader.define("WIDTH", y.where.sizes[1]);
  shader.define("ITEMS", product(y.where.sizes));
  return shader.finish("take_rows", Geometry::kElements, {product(y.where.sizes)});
}

}  // namespace

void define_dimension(ShaderBuilder& shader, const Placement& tensor, int dim, bool wraps) {
  shader.define("DIM", dim);
  shader.define("DIM_SIZE", tensor.where.sizes[dim]);
  shader.define("DIM_STRIDE", tensor.where.strides[dim]);
  shader.define_flag("WRAPS", wraps);
}

ShaderSource generate_gather(const StepOp::Gather& op, ShaderBuilder& shader) {
  return gather(op, op.positions, false, shader);
}

ShaderSource generate_take(const StepOp::Take& op, ShaderBuilder& shader) {
  if (op.x.layout != Layout::kStrided) {
    shader.add(
        "void copy_element(int row, int k, int at) {{ y_put_bits(at, w_element_bits(w_line(0), "
        "row, "
        "k)); }}");
    return take_rows(op, op.x, shader);
  }
  const auto dim = static_cast<int>(op.dim);
  return gather(op, spread_along(op.positions, dim, op.out), op.wraps, shader);
}

ShaderSource generate_dequantizing_take(const StepOp::DequantizingTake& op, ShaderBuilder& shader) {
  add_weight(shader, "scales", op.scales);
  shader.define("GROUP_SIZE", op.group_size);
  return take_rows(op, op.table, shader);
}

ShaderSource generate_lookup(const StepOp::Lookup& op, ShaderBuilder& shader) {
  const Placement& y = op.out;
  add_tensor(shader, "x", op.x, y.where.order());
  add_tensor(shader, "table", op.table, {0});
  add_tensor(shader, "y", y, y.where.order());
  shader.define("ITEMS", product(y.where.sizes));
  return shader.finish("lookup", Geometry::kElements, {product(y.where.sizes)});
}

ShaderSource generate_search(const StepOp::Search& op, ShaderBuilder& shader) {
  const Placement& y = op.out;
  const int last = y.where.rank() - 1;
  add_tensor(shader, "sorted", op.sorted, row_major(last), last);
  add_tensor(shader, "x", op.values, row_major(last + 1));
  add_tensor(shader, "y", y, row_major(last + 1));
  shader.add("uvec2 key_of({0} value) {{ return {0}_key(value, true); }}",
             type_of(op.sorted.dtype));
  shader.define("LENGTH", op.sorted.where.sizes[last]);
  shader.define("WIDTH", y.where.sizes[last]);
  shader.define_flag("AFTER_EQUALS", op.after_equals);
  shader.define("ITEMS", product(y.where.sizes));
  return shader.finish("search", Geometry::kElements, {product(y.where.sizes)});
}

ShaderSource generate_scatter(const StepOp::Scatter& op, ShaderBuilder& shader) {
  const Placement& y = op.out;
  const auto dim = static_cast<int>(op.dim);
  const Dims lines = without(y.where.order(), dim);
  define_dimension(shader, y, dim, op.wraps);
  add_tensor(shader, "positions", op.positions, lines, dim);
  add_tensor(shader, "updates", op.updates, lines, dim);
  add_tensor(shader, "y", held_at_start(y, dim, op.positions), lines);

  if (op.combiner == Combiner::kReplace) {
    shader.add("void update(int at, int from) {{ y_put_bits(at, updates_bits(from)); }}");
  } else {
    const std::string operands[] = {"y_at(at)", "updates_at(from)"};
    shader.add("void update(int at, int from) {{ y_put(at, {}); }}",
               scalar_op(op_of(op.combiner), y.dtype, operands));
  }
  const SymInt count = count_of(op.positions.where, lines);
  shader.define("ITEMS", count);
  shader.define("UPDATES", op.positions.where.sizes[dim]);
  shader.define("UPDATES_IN_ROUND", kUpdatesInRound);
  return shader.finish("scatter", Geometry::kElements, {count},
                       ceil_div(op.positions.where.sizes[dim], kUpdatesInRound));
}

}  // namespace rushlight::gpu
