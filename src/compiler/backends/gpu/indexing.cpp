// Reading and writing at positions that come from data.
#include "compiler/backends/gpu/accessors.h"
#include "compiler/backends/gpu/kernels.h"
#include "compiler/backends/gpu/scalars.h"

namespace rushlight::gpu {
namespace {

// A scatter's updates are applied in order, so many in one invocation. Drivers limit its loops.
constexpr int64_t kUpdatesInRound = 16'384;

// What `checked_position` needs.
void define_dimension(ShaderBuilder& shader, const Placement& tensor, int dim,
                      const SymInt& wraps) {
  shader.define("DIM", dim);
  shader.define("DIM_SIZE", tensor.where.sizes[dim]);
  shader.define("DIM_STRIDE", tensor.where.strides[dim]);
  shader.define_flag("WRAPS", wraps != 0);
}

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

ShaderSource gather(ShaderBuilder& shader, const Placement& positions, const SymInt& wraps) {
  const Step& step = shader.step();
  const Placement& y = step.outputs[0];
  const auto dim = static_cast<int>(step.arguments.integers[0].value());
  const Dims order = y.where.order();
  define_dimension(shader, step.inputs[0], dim, wraps);
  add_tensor(shader, "x", held_at_start(step.inputs[0], dim, y), order);
  add_tensor(shader, "positions", positions, order);
  add_tensor(shader, "y", y, order);
  shader.define("ITEMS", product(y.where.sizes));
  return shader.finish("gather", Geometry::kElements, {product(y.where.sizes)});
}

// Rows of a table that may be packed. `copy_element` has been defined.
ShaderSource take_rows(ShaderBuilder& shader, const Placement& positions) {
  const Step& step = shader.step();
  const Placement& y = step.outputs[0];
  define_dimension(shader, step.inputs[0], 0, step.arguments.integers[1]);
  add_weight(shader, "w", step.inputs[0]);
  add_tensor(shader, "positions", positions, {0});
  add_tensor(shader, "y", y, {0}, 1);
  shader.define("WIDTH", y.where.sizes[1]);
  shader.define("ITEMS", product(y.where.sizes));
  return shader.finish("take_rows", Geometry::kElements, {product(y.where.sizes)});
}

}  // namespace

ShaderSource generate_gather(ShaderBuilder& shader) {
  return gather(shader, shader.step().inputs[1], 0);
}

ShaderSource generate_take(ShaderBuilder& shader) {
  const Step& step = shader.step();
  if (step.inputs[0].layout != Layout::kStrided) {
    shader.add(
        "void copy_element(int row, int k, int at) {{ y_put_bits(at, w_element_bits(w_line(0), "
        "row, "
        "k)); }}");
    return take_rows(shader, step.inputs[1]);
  }
  const auto dim = static_cast<int>(step.arguments.integers[0].value());
  return gather(shader, spread_along(step.inputs[1], dim, step.outputs[0]),
                step.arguments.integers[1]);
}

ShaderSource generate_dequantizing_take(ShaderBuilder& shader) {
  const Step& step = shader.step();
  add_weight(shader, "scales", step.inputs[1]);
  shader.define("GROUP_SIZE", step.arguments.integers[0]);
  return take_rows(shader, step.inputs[2]);
}

ShaderSource generate_lookup(ShaderBuilder& shader) {
  const Step& step = shader.step();
  const Placement& y = step.outputs[0];
  add_tensor(shader, "x", step.inputs[0], y.where.order());
  add_tensor(shader, "table", step.inputs[1], {0});
  add_tensor(shader, "y", y, y.where.order());
  shader.define("ITEMS", product(y.where.sizes));
  return shader.finish("lookup", Geometry::kElements, {product(y.where.sizes)});
}

ShaderSource generate_search(ShaderBuilder& shader) {
  const Step& step = shader.step();
  const Placement& y = step.outputs[0];
  const int last = y.where.rank() - 1;
  add_tensor(shader, "sorted", step.inputs[0], row_major(last), last);
  add_tensor(shader, "x", step.inputs[1], row_major(last + 1));
  add_tensor(shader, "y", y, row_major(last + 1));
  shader.add("uvec2 key_of({0} value) {{ return {0}_key(value, true); }}",
             type_of(step.inputs[0].dtype));
  shader.define("LENGTH", step.inputs[0].where.sizes[last]);
  shader.define("WIDTH", y.where.sizes[last]);
  shader.define_flag("AFTER_EQUALS", step.arguments.integers[0] != 0);
  shader.define("ITEMS", product(y.where.sizes));
  return shader.finish("search", Geometry::kElements, {product(y.where.sizes)});
}

ShaderSource generate_scatter(ShaderBuilder& shader) {
  const Step& step = shader.step();
  const Shape& integers = step.arguments.integers;
  const Placement& positions = step.inputs[0];
  const Placement& y = step.outputs[0];
  const auto dim = static_cast<int>(integers[0].value());
  const Dims lines = without(y.where.order(), dim);
  define_dimension(shader, y, dim, integers[2]);
  add_tensor(shader, "positions", positions, lines, dim);
  add_tensor(shader, "updates", step.inputs[1], lines, dim);
  add_tensor(shader, "y", held_at_start(y, dim, positions), lines);

  if (const auto combiner = static_cast<Combiner>(integers[1].value());
      combiner == Combiner::kReplace) {
    shader.add("void update(int at, int from) {{ y_put_bits(at, updates_bits(from)); }}");
  } else {
    const std::string operands[] = {"y_at(at)", "updates_at(from)"};
    shader.add("void update(int at, int from) {{ y_put(at, {}); }}",
               scalar_op(op_of(combiner), y.dtype, operands));
  }
  const SymInt count = count_of(positions.where, lines);
  shader.define("ITEMS", count);
  shader.define("UPDATES", positions.where.sizes[dim]);
  shader.define("UPDATES_IN_ROUND", kUpdatesInRound);
  return shader.finish("scatter", Geometry::kElements, {count},
                       ceil_div(positions.where.sizes[dim], kUpdatesInRound));
}

}  // namespace rushlight::gpu
