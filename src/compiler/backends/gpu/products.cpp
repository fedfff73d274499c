// Matrix products and convolutions, float and quantized. All but the depthwise convolution are
// kernels/product.shader, which these feed through `row_of`, `left`, `right` and `finish`.
#include "compiler/backends/gpu/accessors.h"
#include "compiler/backends/gpu/kernels.h"

namespace rushlight::gpu {
namespace {

// Dimension `dim` as `groups` and what each holds.
Placement in_groups(Placement tensor, int dim, const SymInt& groups) {
  Strided& where = tensor.where;
  const SymInt size = floor_div(where.sizes[dim], groups);
  where.sizes[dim] = size;
  where.sizes.insert(where.sizes.begin() + dim, groups);
  where.strides.insert(where.strides.begin() + dim, where.strides[dim] * size);
  return tensor;
}

// What `linear` and `conv` share: defines `sum4`, the weight's `block`, and `finish`. The results,
// cut into groups along `channel_dim`, have a line for each index of `lines`. `scale_lines` are
// those of x's scale.
void add_layer(const StepOp::Layer& op, ShaderBuilder& shader, int channel_dim,
               const SymInt& groups, const Dims& lines, const Dims& scale_lines) {
  const bool has_groups_of_scales = op.is_quantized && op.scales.where.sizes[1] != 1;
  const SymInt width = floor_div(op.out.where.sizes[channel_dim], groups);
  const bool is_aligned = groups == 1 || is_multiple_of_4(width);
  add_weight(shader, "w", op.weight, is_aligned);
  add_tensor(shader, "bias", op.is_grouped ? op.bias : in_groups(op.bias, 0, groups), {0}, 1);
  if (op.is_quantized) add_weight(shader, "scales", op.scales, is_aligned);
  if (op.is_integer) {
    add_tensor(shader, "x_scale", op.x_scale, scale_lines);
    add_tensor(shader, "x_zero", op.x_zero, scale_lines);
  }
  shader.define("COLUMNS", width);
  shader.add("int zero_of(int i) {{ return {}; }}",
             op.is_integer ? "int(x_zero_at(x_zero_line(i)))" : "0");
  shader.add("float x_scale_of(int i) {{ return {}; }}",
             op.is_integer ? "x_scale_at(x_scale_line(i))" : "1.0");
  // One group of scales is applied to the sum, which in integers is then exact.
  const bool scales_sum = op.is_quantized && !has_groups_of_scales;
  shader.add("alias sum4 = {};", op.is_integer && scales_sum ? "ivec4" : "vec4");
  shader.define_flag("SUMS_INTEGERS", op.is_integer && scales_sum);
  shader.add("vec4 sum_scales(int n) {{ return {}; }}",
             scales_sum ? "scales_channels(scales_line(0), n, 0)" : "vec4(1.0)");
  shader.add("mat4 block(int tap, int n, int k) {{ return {}; }}",
             has_groups_of_scales ? "scaled_block(n, k)" : "w_block(w_line(tap), n, k)");

  const auto& [inputs, terms, sizes] = op.epilogue;
  Writer writer = {.terms = terms,
                   .sizes = {sizes.begin(), sizes.end()},
                   .output = in_groups(op.out, channel_dim, groups),
                   .lines = lines,
                   .along = channel_dim + 1,
                   .is_epilogue = true};
  for (const Placement& input : inputs)
    writer.inputs.push_back(in_groups(input, channel_dim, groups));
  add_writer(shader, writer);
}

ShaderSource finish_product(ShaderBuilder& shader, Extent<SymInt> extent, const SymInt& taps) {
  const SymInt steps = ceil_div(extent.depth, 4);
  shader.define("STEPS_IN_TAP", steps);
  shader.define("STEPS", extent.depth = steps * taps);
  shader.define("ROW_COUNT", extent.rows);
  shader.define_flag("HAS_TAPS", taps != 1);
  return shader.finish("product", Geometry::kProduct, extent);
}

ShaderSource depthwise(const StepOp::Layer& op, ShaderBuilder& shader) {
  const SymInt& width = op.window.sizes[1];
  const SymInt& stride = op.window.strides[1];
  const Shape& sizes = op.out.where.sizes;
  add_layer(op, shader, 1, 1, {0, 3, 4}, {0});
  add_tensor(shader, "x", op.x, {0}, 1);
  // Neighbouring windows overlap, so an invocation that has several loads less for each.
  constexpr int64_t kSpan = 4;
  constexpr int64_t kWidestUnrolled = 7;
  const bool overlaps = width.is_constant() && width.value() <= kWidestUnrolled &&
                        (stride == 1 || stride == 2) && op.window.dilations[1] == 1;
  const SymInt spans = ceil_div(sizes[3], overlaps ? kSpan : 1);
  const SymInt count = sizes[0] * sizes[2] * spans * ceil_div(sizes[1], 4);
  shader.define("SPAN", overlaps ? kSpan : 1);
  shader.define("SPAN_TAPS", overlaps ? width : 1);
  shader.define("SPAN_STRIDE", overlaps ? stride : 1);
  shader.define("SPANS", spans);
  shader.define("ITEMS", count);
  return shader.finish("depthwise", Geometry::kElements, {count});
}

}  // namespace

void add_window(ShaderBuilder& shader, const StepOp::Window& window, const Placement& x,
                const Placement& out) {
  for (const auto& [axis, name] : {std::pair(0, "Y"), std::pair(1, "X")}) {
    const auto define = [&](std::string_view what, const SymInt& value) {
      shader.define(fmt::format("{}_{}", what, name), value);
    };
    define("TAPS", window.sizes[axis]);
    define("STRIDE", window.strides[axis]);
    define("DILATION", window.dilations[axis]);
    define("PAD", window.pads_before[axis]);
    define("INPUTS", x.where.sizes[2 + axis]);
    define("INPUT_STRIDE", x.where.strides[2 + axis]);
    define("OUTPUTS", out.where.sizes[2 + axis]);
  }
}

ShaderSource generate_conv(const StepOp::Layer& op, ShaderBuilder& shader) {
  const Shape& weight = op.weight.where.sizes;
  const SymInt groups = op.groups;
  add_window(shader, op.window, op.x, op.out);
  const bool is_transposed = shader.step().kernel == "transposed_conv";
  // The lanes of a product can share a long window.
  constexpr int64_t kMaxTapsAlone = 2048;
  const bool is_short = (weight[2] * weight[3]).range().max <= kMaxTapsAlone;
  if (!is_transposed && weight[0] == groups && weight[1] == 1 && is_short)
    return depthwise(op, shader);

  add_layer(op, shader, 1, groups, {1, 0, 3, 4}, {0});
  add_tensor(shader, "x", in_groups(op.x, 1, groups), {0, 1}, 2);
  shader.define("GROUPS", groups);
  const auto pads = [](std::span<const SymInt> list) { return list[0] != 0 || list[1] != 0; };
  shader.define_flag("IS_PADDED", pads(op.window.pads_before) || pads(op.window.pads_after));
  shader.add(R"(ivec4 row_of(int batch, int row) {{ return {0}_row(batch, row); }}
vec4 left(ivec4 row, int tap, int k) {{ return {0}_left(row, tap, k); }}
int scale_index(int batch, int row) {{ return quotient(row, OUTPUTS_Y * OUTPUTS_X); }})",
             is_transposed ? "transposed" : "window");
  const Strided& result = op.out.where;
  return finish_product(
      shader, {floor_div(weight[0], groups), count_of(result, {0, 2, 3}), weight[1], groups},
      weight[2] * weight[3]);
}

ShaderSource generate_linear(const StepOp::Layer& op, ShaderBuilder& shader) {
  const int last = op.x.where.rank() - 1;
  const Dims lines = row_major(last);
  add_layer(op, shader, last, 1, lines, lines);
  add_tensor(shader, "x", op.x, lines, last);
  if (op.is_quantized) shader.define("GROUP_SIZE", op.group_size);
  const Shape& weight = op.weight.where.sizes;
  if (op.is_grouped) {  // Each row is a batch of its own.
    add_tensor(shader, "experts", op.experts, {0});
    define_dimension(shader, op.bias, 0, false);
    shader.add(
        "int group_of(int batch) {{ return max(checked_position(experts_at(experts_line(batch))), "
        "0); }}");
    return finish_product(shader, {op.out.where.sizes[1], 1, weight[1], op.x.where.sizes[0]}, 1);
  }
  return finish_product(shader, {weight[0], count_of(op.x.where, lines), weight[1]}, 1);
}

ShaderSource generate_matmul(const StepOp::Matmul& op, ShaderBuilder& shader) {
  const int last = op.a.where.rank() - 1;
  const Dims lines = row_major(last);
  const Dims batches = row_major(last - 1);
  Dims as_weight = {last, last - 1};
  as_weight.insert(as_weight.end(), batches.begin(), batches.end());
  Placement b = op.b;
  b.where = b.where.permute(as_weight);

  add_tensor(shader, "x", op.a, lines, last);
  add_weight(shader, "w", b);
  add_tensor(shader, "y", op.out, lines, last);
  shader.define("COLUMNS", b.where.sizes[0]);
  shader.add(R"(alias sum4 = vec4;
int zero_of(int i) {{ return 0; }}
mat4 right(int batch, int tap, int n, int k) {{ return w_block(w_line(batch), n, k); }}
void finish(int batch, int row, int n, vec4 sum) {{ y_set4(y_line(batch * ROW_COUNT + row), n, sum); }})");
  return finish_product(shader,
                        {b.where.sizes[0], op.a.where.sizes[last - 1], op.a.where.sizes[last],
                         count_of(op.a.where, batches)},
                        1);
}

}  // namespace rushlight::gpu
