// The kernels in which several invocations may share one line of work: library/lanes.shader.
#include <algorithm>

#include "compiler/backends/gpu/accessors.h"
#include "compiler/backends/gpu/kernels.h"
#include "compiler/backends/gpu/scalars.h"
#include "format/quantization.h"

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

// x and the output, with a line for each index of all but `dims`.
ShaderSource finish_along(const auto& op, ShaderBuilder& shader, std::string_view kernel,
                          const Dims& dims) {
  const Placement& x = op.x;
  Dims kept;
  Dims joined;
  bool are_adjacent = false;
  for (const int dim : x.where.order()) {
    const bool is_joined = std::ranges::count(dims, dim) > 0;
    (is_joined ? joined : kept).push_back(dim);
    if (x.where.sizes[dim] != 1) are_adjacent = is_joined;
  }
  add_tensor(shader, "x", x, kept);
  add_tensor(shader, "y", op.out, kept, dims.size() == 1 ? dims[0] : kNoDim);
  shader.add("int x_within(int i) {{ return {}; }}", offset_in(shader, x.where, joined));
  const SymInt length = count_of(x.where, joined);
  shader.define("LENGTH", length);
  return finish_lines(shader, kernel, count_of(x.where, kept), length, are_adjacent);
}

// x and the output, with a line for each row. `add_others(lines)` adds the other operands.
// An invocation takes `piece` elements at a time.
ShaderSource finish_rows(const auto& op, ShaderBuilder& shader, const auto& add_others,
                         int piece = 4) {
  const Strided& where = op.x.where;
  const int last = where.rank() - 1;
  const Dims lines = row_major(last);
  add_tensor(shader, "x", op.x, lines, last);
  add_tensor(shader, "y", op.out, lines, last);
  add_others(lines);
  shader.define("LENGTH", where.sizes[last]);
  return finish_lines(shader, shader.step().kernel, count_of(where, lines),
                      ceil_div(where.sizes[last], piece), true);
}

}  // namespace

ShaderSource generate_reduce(const StepOp::Reduce& op, ShaderBuilder& shader) {
  add_totals(shader, op.combiner, op.x.dtype);
  const std::vector<int64_t> dims = values_of({op.dims.begin(), op.dims.end()});
  return finish_along(op, shader, "reduce", {dims.begin(), dims.end()});
}

ShaderSource generate_scan(const StepOp::Scan& op, ShaderBuilder& shader) {
  add_totals(shader, op.combiner, op.x.dtype);
  return finish_along(op, shader, "scan", {static_cast<int>(op.dim)});
}

ShaderSource generate_arg_reduce(const StepOp::ArgReduce& op, ShaderBuilder& shader) {
  shader.add("uvec2 key_at(int at) {{ return {}_key(x_at(at), {}); }}", type_of(op.x.dtype),
             op.combiner == Combiner::kMax);
  return finish_along(op, shader, "arg_reduce", {static_cast<int>(op.dim)});
}

ShaderSource generate_softmax(const StepOp::Softmax& op, ShaderBuilder& shader) {
  return finish_rows(op, shader,
                     [&](const Dims&) { shader.define_flag("GIVES_LOG", op.gives_log); });
}

ShaderSource generate_norm(const StepOp::Norm& op, ShaderBuilder& shader) {
  return finish_rows(op, shader, [&](const Dims&) {
    add_tensor(shader, "gain", op.weight, {}, 0);
    if (op.is_centred) add_tensor(shader, "bias", op.bias, {}, 0);
    shader.add("float EPSILON = {};", float_literal(op.epsilon));
  });
}

ShaderSource generate_quantize_rows(const StepOp::QuantizeRows& op, ShaderBuilder& shader) {
  const bool rotates = op.factors != nullptr;
  const int piece = rotates ? kRotationBlock : 4;
  const auto add_others = [&](const Dims& lines) {
    if (rotates) add_tensor(shader, "factors", *op.factors, {}, 0);
    shader.add("vec4 factors_from(int j) {{ return {}; }}",
               rotates ? "factors_get4(factors_line(0), j)" : "vec4(1.0)");
    add_tensor(shader, "scales", op.scales, lines);
    add_tensor(shader, "zeros", op.zero_points, lines);
    shader.define_flag("ROTATES", rotates);
    shader.define("PIECE", piece / 4);
  };
  return finish_rows(op, shader, add_others, piece);
}

ShaderSource generate_attention(const StepOp::Attention& op, ShaderBuilder& shader) {
  const Shape& queries = op.q.where.sizes;
  const Shape& values = op.v.where.sizes;
  const Dims lines = {0, 1, 2};
  add_tensor(shader, "q", op.q, lines, 3);
  add_tensor(shader, "keys", op.k, {0, 1}, 3);
  add_tensor(shader, "values", op.v, {0, 1}, 3);
  add_tensor(shader, "y", op.out, lines, 3);
  shader.define("KEY_STRIDE", op.k.where.strides[2]);
  shader.define("VALUE_STRIDE", op.v.where.strides[2]);

  std::string_view bias = "0.0";
  if (op.mask != nullptr) {
    add_tensor(shader, "mask", *op.mask, lines, 3);
    bias = op.mask->dtype == DType::kBool ? "mask_get(mask_line(line), key) != 0 ? 0.0 : -INFINITY"
                                          : "mask_get(mask_line(line), key)";
  }
  shader.add("float bias_of(int line, int key) {{ return {}; }}", bias);
  shader.add("float SCALE = {};", float_literal(op.scale));
  shader.add("float UNSEEN = {};", float_literal(op.masked_row));
  const SymInt valid = min(values[2], op.valid_length);
  shader.define("VALID_KEYS", max(valid, 0));
  shader.define_flag("IS_CAUSAL", op.causal);
  shader.define("CAUSAL_OFFSET", max(min(op.causal_offset, values[2]), -queries[2]));
  shader.define("QUERIES", queries[2]);
  shader.define("HEADS_IN_GROUP", floor_div(queries[1], max(values[1], 1)));
  shader.define("KEY_QUADS", ceil_div(queries[3], 4));
  shader.define("VALUE_QUADS", ceil_div(values[3], 4));
  return finish_lines(shader, "attention", queries[0] * queries[1] * queries[2], values[2], false);
}

ShaderSource generate_pool(const StepOp::Pooling& op, ShaderBuilder& shader) {
  const Placement& y = op.out;
  const Dims pixels = {0, 2, 3};
  add_window(shader, op.window, op.x, y);
  add_tensor(shader, "x", op.x, {0}, 1);
  add_tensor(shader, "y", y, pixels, 1);
  shader.define("PADDED_HEIGHT", op.x.where.sizes[2] + op.window.pads_after[0]);
  shader.define("PADDED_WIDTH", op.x.where.sizes[3] + op.window.pads_after[1]);
  shader.define_flag("FINDS_PEAK", op.combiner == Combiner::kMax);
  shader.define_flag("COUNTS_PADDING", op.counts_padding);
  shader.define("DIVISOR", op.divisor);

  shader.define_flag("IS_INTEGER", op.is_integer);
  shader.add("float ZERO = {};\nfloat RATIO = {};\nfloat RESULT_ZERO = {};",
             float_literal(op.zero_point), float_literal(op.ratio),
             float_literal(op.result_zero_point));
  const SymInt quads = ceil_div(y.where.sizes[1], 4);
  shader.define("CHANNEL_QUADS", quads);
  return finish_lines(shader, "pool", count_of(y.where, pixels) * quads,
                      op.window.sizes[0] * op.window.sizes[1], false);
}

ShaderSource generate_recurrence(const StepOp::Recurrence& op, ShaderBuilder& shader) {
  const Shape& sizes = op.out.where.sizes;
  const SymInt width = op.weight.where.sizes[1];
  const SymInt units = floor_div(op.weight.where.sizes[0], gate_count(op.cell));
  add_tensor(shader, "x", op.x, {0, 1}, 2);
  add_weight(shader, "w", op.weight);
  add_tensor(shader, "bias", op.bias, {}, 0);
  add_tensor(shader, "first", op.state, {0}, 1);
  add_tensor(shader, "y", op.out, {0, 1}, 2);
  shader.define("GATES", gate_count(op.cell));
  shader.define_flag("IS_RELU", op.cell == Cell::kRelu);
  shader.define("UNITS", units);
  shader.define("SAMPLES", sizes[1]);
  shader.define("WIDTH", width);
  const bool projects = op.projection != nullptr;
  shader.add("void run(int group, int lane) {{ {}(group, lane); }}",
             projects ? "run_sample" : "run_unit");
  if (!projects)
    return finish_lines(shader, "recurrence", sizes[1] * units, width, false, sizes[0]);
  add_tensor(shader, "projection", *op.projection, {0}, 1);
  return finish_lines(shader, "recurrence", sizes[1], units * width, true, sizes[0]);
}

}  // namespace rushlight::gpu
