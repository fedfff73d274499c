// The kernels in which several invocations may share one line of work: library/lanes.shader.
#include <algorithm>

#include "compiler/backends/gpu/accessors.h"
#include "compiler/backends/gpu/kernels.h"
#include "compiler/backends/gpu/scalars.h"
#include "format/cell.h"

namespace rushlight::gpu {
namespace {

// Neighbouring invocations should read neighbouring elements. `are_adjacent` says that those lie
// along a line, and not across the lines.
ShaderSource finish_lines(ShaderBuilder& shader, std::string_view kernel, const SymInt& lines,
                          const SymInt& depth, bool are_adjacent, const SymInt& rounds = 1) {
  shader.define("LINES", lines);
  shader.define_flag("SHARERS_ARE_ADJACENT", are_adjacent);
  // A count that varies is given as rows, for which the runtime keeps two tiles.
  SymInt fixed = lines;
  if (!lines.is_constant())
    fixed =
        lines.offset() == 0 && lines.monomials().size() == 1 ? lines.monomials()[0].coefficient : 1;
  return shader.finish(kernel, Geometry::kLines,
                       {fixed, lines.is_constant() ? 1 : floor_div(lines, fixed), depth}, rounds);
}

Combiner combiner_of(const Step& step) {
  return static_cast<Combiner>(step.arguments.integers[0].value());
}

// Defines the type `total` with `lift`, `join` and `lower`, and `first_total(int line)`. Float sums
// and products are kept in two floats, to stand in for the double that PyTorch uses.
void add_totals(ShaderBuilder& shader, Combiner combiner, DType dtype) {
  const ScalarOp op = op_of(combiner);
  const bool is_extreme = op == ScalarOp::kMaximum || op == ScalarOp::kMinimum;
  const std::string_view type = type_of(dtype);
  const std::string operands[] = {"a", "b"};
  const bool is_wide = is_float(dtype) && !is_extreme;
  shader.add("alias total = {};", is_wide ? "vec2" : type);
  shader.add("total lift({} x) {{ return {}; }}", type, is_wide ? "vec2(x, 0.0)" : "x");
  shader.add(
      "total join(total a, total b, bool finds_peak) {{ return {}; }}",
      is_wide ? fmt::format("{}_wide(a, b)", info_of(op).name) : scalar_op(op, dtype, operands));
  shader.add("{} lower(total sum) {{ return {}; }}", type,
             combiner == Combiner::kMean ? "div_float(sum.x, float(LENGTH))"
             : is_wide                   ? "sum.x"
                                         : "sum");
  const Scalar identity = Scalar::of_integer(op == ScalarOp::kMul ? 1 : 0);
  shader.add("total first_total(int line) {{ return lift({}); }}",
             is_extreme ? "x_at(line)" : literal(dtype, convert(identity, DType::kI64, dtype)));
}

// The step's first input and output, with a line for each index of all but `dims`.
ShaderSource finish_along(ShaderBuilder& shader, std::string_view kernel, const Dims& dims) {
  const Placement& x = shader.step().inputs[0];
  Dims kept;
  Dims joined;
  bool are_adjacent = false;
  for (const int dim : x.where.order()) {
    const bool is_joined = std::ranges::count(dims, dim) > 0;
    (is_joined ? joined : kept).push_back(dim);
    if (x.where.sizes[dim] != 1) are_adjacent = is_joined;
  }
  add_tensor(shader, "x", x, kept);
  add_tensor(shader, "y", shader.step().outputs[0], kept, dims.size() == 1 ? dims[0] : kNoDim);
  shader.add("int x_within(int i) {{ return {}; }}", offset_in(shader, x.where, joined));
  const SymInt length = count_of(x.where, joined);
  shader.define("LENGTH", length);
  return finish_lines(shader, kernel, count_of(x.where, kept), length, are_adjacent);
}

Dims dims_after_combiner(const Step& step) {
  const std::vector<int64_t> integers = values_of(step.arguments.integers);
  return {integers.begin() + 1, integers.end()};
}

}  // namespace

ShaderSource generate_reduce(ShaderBuilder& shader) {
  add_totals(shader, combiner_of(shader.step()), shader.step().inputs[0].dtype);
  return finish_along(shader, "reduce", dims_after_combiner(shader.step()));
}

ShaderSource generate_scan(ShaderBuilder& shader) {
  add_totals(shader, combiner_of(shader.step()), shader.step().inputs[0].dtype);
  return finish_along(shader, "scan", dims_after_combiner(shader.step()));
}

ShaderSource generate_arg_reduce(ShaderBuilder& shader) {
  const DType dtype = shader.step().inputs[0].dtype;
  shader.add("uvec2 key_at(int at) {{ return {}_key(x_at(at), {}); }}", type_of(dtype),
             combiner_of(shader.step()) == Combiner::kMax);
  return finish_along(shader, "arg_reduce", dims_after_combiner(shader.step()));
}

ShaderSource generate_row_op(ShaderBuilder& shader) {
  const Step& step = shader.step();
  const Strided& where = step.inputs[0].where;
  const int last = where.rank() - 1;
  const Dims lines = row_major(last);
  add_tensor(shader, "x", step.inputs[0], lines, last);
  add_tensor(shader, "y", step.outputs[0], lines, last);
  if (step.inputs.size() > 1) add_tensor(shader, "gain", step.inputs[1], {}, 0);
  if (step.inputs.size() > 2) add_tensor(shader, "bias", step.inputs[2], {}, 0);
  if (step.outputs.size() > 1) {
    add_tensor(shader, "scales", step.outputs[1], lines);
    add_tensor(shader, "zeros", step.outputs[2], lines);
  }
  if (!step.arguments.reals.empty())
    shader.add("float EPSILON = {};", float_literal(step.arguments.reals[0]));
  if (!step.arguments.integers.empty())
    shader.define_flag("GIVES_LOG", step.arguments.integers[0] != 0);
  shader.define("LENGTH", where.sizes[last]);
  return finish_lines(shader, step.kernel, count_of(where, lines), ceil_div(where.sizes[last], 4),
                      true);
}

ShaderSource generate_attention(ShaderBuilder& shader) {
  const Step& step = shader.step();
  const Shape& integers = step.arguments.integers;
  const Shape& queries = step.inputs[0].where.sizes;
  const Shape& values = step.inputs[2].where.sizes;
  const Dims lines = {0, 1, 2};
  add_tensor(shader, "q", step.inputs[0], lines, 3);
  add_tensor(shader, "keys", step.inputs[1], {0, 1}, 3);
  add_tensor(shader, "values", step.inputs[2], {0, 1}, 3);
  add_tensor(shader, "y", step.outputs[0], lines, 3);
  shader.define("KEY_STRIDE", step.inputs[1].where.strides[2]);
  shader.define("VALUE_STRIDE", step.inputs[2].where.strides[2]);

  std::string_view bias = "0.0";
  if (step.inputs.size() > 3) {
    add_tensor(shader, "mask", step.inputs[3], lines, 3);
    bias = step.inputs[3].dtype == DType::kBool
               ? "mask_get(mask_line(line), key) != 0 ? 0.0 : -INFINITY"
               : "mask_get(mask_line(line), key)";
  }
  shader.add("float bias_of(int line, int key) {{ return {}; }}", bias);
  shader.add("float SCALE = {};", float_literal(step.arguments.reals[0]));
  shader.add("float UNSEEN = {};", float_literal(step.arguments.reals[1]));
  const SymInt valid = min(values[2], integers[2]);
  shader.define("VALID_KEYS", max(valid, 0));
  shader.define_flag("IS_CAUSAL", integers[0] != 0);
  shader.define("CAUSAL_OFFSET", max(min(integers[1], values[2]), -queries[2]));
  shader.define("QUERIES", queries[2]);
  shader.define("HEADS_IN_GROUP", floor_div(queries[1], max(values[1], 1)));
  shader.define("KEY_QUADS", ceil_div(queries[3], 4));
  shader.define("VALUE_QUADS", ceil_div(values[3], 4));
  return finish_lines(shader, "attention", queries[0] * queries[1] * queries[2], values[2], false);
}

ShaderSource generate_pool(ShaderBuilder& shader) {
  const Step& step = shader.step();
  const Shape& integers = step.arguments.integers;
  const Placement& y = step.outputs[0];
  const Dims pixels = {0, 2, 3};
  add_window(shader, integers[8], integers[9]);
  add_tensor(shader, "x", step.inputs[0], {0}, 1);
  add_tensor(shader, "y", y, pixels, 1);
  shader.define("PADDED_HEIGHT", step.inputs[0].where.sizes[2] + integers[6]);
  shader.define("PADDED_WIDTH", step.inputs[0].where.sizes[3] + integers[7]);
  shader.define_flag("FINDS_PEAK", integers[10] == static_cast<int64_t>(Combiner::kMax));
  shader.define_flag("COUNTS_PADDING", integers[12] != 0);
  shader.define("DIVISOR", integers[13]);

  const bool is_integer = y.dtype == DType::kI8;
  const std::vector<double> reals = is_integer ? step.arguments.reals : std::vector<double>(3);
  shader.define_flag("IS_INTEGER", is_integer);
  shader.add("float ZERO = {};\nfloat RATIO = {};\nfloat RESULT_ZERO = {};",
             float_literal(reals[0]), float_literal(reals[1]), float_literal(reals[2]));
  const SymInt quads = ceil_div(y.where.sizes[1], 4);
  shader.define("CHANNEL_QUADS", quads);
  return finish_lines(shader, "pool", count_of(y.where, pixels) * quads, integers[8] * integers[9],
                      false);
}

ShaderSource generate_recurrence(ShaderBuilder& shader) {
  const Step& step = shader.step();
  const Shape& sizes = step.outputs[0].where.sizes;
  const auto cell = static_cast<Cell>(step.arguments.integers[0].value());
  const SymInt width = step.inputs[1].where.sizes[1];
  const SymInt units = floor_div(step.inputs[1].where.sizes[0], gate_count(cell));
  add_tensor(shader, "x", step.inputs[0], {0, 1}, 2);
  add_weight(shader, "w", step.inputs[1]);
  add_tensor(shader, "bias", step.inputs[2], {}, 0);
  add_tensor(shader, "first", step.inputs[3], {0}, 1);
  add_tensor(shader, "y", step.outputs[0], {0, 1}, 2);
  shader.define("GATES", gate_count(cell));
  shader.define_flag("IS_RELU", cell == Cell::kRelu);
  shader.define("UNITS", units);
  shader.define("SAMPLES", sizes[1]);
  shader.define("WIDTH", width);
  const bool projects = step.inputs.size() > 4;
  shader.add("void run(int group, int lane) {{ {}(group, lane); }}",
             projects ? "run_sample" : "run_unit");
  if (!projects)
    return finish_lines(shader, "recurrence", sizes[1] * units, width, false, sizes[0]);
  add_tensor(shader, "projection", step.inputs[4], {0}, 1);
  return finish_lines(shader, "recurrence", sizes[1], units * width, true, sizes[0]);
}

}  // namespace rushlight::gpu
