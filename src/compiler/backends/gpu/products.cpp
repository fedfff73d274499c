// Matrix products and convolutions, float and quantized. All but the depthwise convolution are
// kernels/product.shader, which these feed through `row_of`, `left`, `right` and `finish`.
#include "compiler/backends/gpu/accessors.h"
#include "compiler/backends/gpu/kernels.h"

namespace rushlight::gpu {
namespace {

// Positions among a layer's inputs, as in IntegerOperands.
enum Input : size_t { kX, kWeights, kBiases, kWeightScales, kWeightSums, kXScale, kXZero };

// Dimension `dim` as `groups` and what each holds.
Placement in_groups(Placement tensor, int dim, const SymInt& groups) {
  Strided& where = tensor.where;
  const SymInt size = floor_div(where.sizes[dim], groups);
  where.sizes[dim] = size;
  where.sizes.insert(where.sizes.begin() + dim, groups);
  where.strides.insert(where.strides.begin() + dim, where.strides[dim] * size);
  return tensor;
}

// What `linear` and `conv` share. Their results, cut into groups, have their channels `along` a
// dimension and a line for each index of `lines`.
struct Layer {
  explicit Layer(const Step& source)
      : step(source),
        is_integer(step.inputs[kX].dtype == DType::kI8),
        has_scales(step.inputs[kWeights].dtype == DType::kI8),
        has_groups_of_scales(has_scales && step.inputs[kWeightScales].where.sizes[1] != 1) {}

  /// Defines `sum4`, the weight's `block`, and `finish`. `scale_lines` are those of x's scale.
  void add(ShaderBuilder& shader, int channel_dim, const SymInt& groups, const Dims& lines,
           size_t own_integers, const Dims& scale_lines) const {
    const SymInt width = floor_div(step.inputs[kWeights].where.sizes[0], groups);
    const bool is_aligned = groups == 1 || is_multiple_of_4(width);
    add_weight(shader, "w", step.inputs[kWeights], is_aligned);
    add_tensor(shader, "bias", in_groups(step.inputs[kBiases], 0, groups), {0}, 1);
    if (has_scales) add_weight(shader, "scales", step.inputs[kWeightScales], is_aligned);
    if (is_integer) {
      add_tensor(shader, "x_scale", step.inputs[kXScale], scale_lines);
      add_tensor(shader, "x_zero", step.inputs[kXZero], scale_lines);
    }
    shader.define("COLUMNS", width);
    shader.add("int zero_of(int i) {{ return {}; }}",
               is_integer ? "int(x_zero_at(x_zero_line(i)))" : "0");
    shader.add("float x_scale_of(int i) {{ return {}; }}",
               is_integer ? "x_scale_at(x_scale_line(i))" : "1.0");
    // One group of scales is applied to the sum, which in integers is then exact.
    const bool scales_sum = has_scales && !has_groups_of_scales;
    shader.add("alias sum4 = {};", is_integer && scales_sum ? "ivec4" : "vec4");
    shader.define_flag("SUMS_INTEGERS", is_integer && scales_sum);
    shader.add("vec4 sum_scales(int n) {{ return {}; }}",
               scales_sum ? "scales_channels(scales_line(0), n, 0)" : "vec4(1.0)");
    shader.add("mat4 block(int tap, int n, int k) {{ return {}; }}",
               has_groups_of_scales ? "scaled_block(n, k)" : "w_block(w_line(tap), n, k)");

    const ExpressionView terms = step.arguments.expression;
    const Shape& integers = step.arguments.integers;
    Writer writer = {terms, Shape(integers.begin() + own_integers, integers.end()),
                     {},    in_groups(step.outputs[0], channel_dim, groups),
                     lines, channel_dim + 1,
                     4,     true};
    for (const Placement& input : std::span(step.inputs).last(highest_input(terms)))
      writer.inputs.push_back(in_groups(input, channel_dim, groups));
    add_writer(shader, writer);
  }

  const Step& step;
  bool is_integer;
  bool has_scales;
  bool has_groups_of_scales;
};

ShaderSource finish_product(ShaderBuilder& shader, Extent<SymInt> extent, const SymInt& taps) {
  const SymInt steps = ceil_div(extent.depth, 4);
  shader.define("STEPS_IN_TAP", steps);
  shader.define("STEPS", extent.depth = steps * taps);
  shader.define("ROW_COUNT", extent.rows);
  shader.define_flag("HAS_TAPS", taps != 1);
  return shader.finish("product", Geometry::kProduct, extent);
}

ShaderSource depthwise(ShaderBuilder& shader) {
  const Step& step = shader.step();
  const Shape& integers = step.arguments.integers;
  const Shape& window = step.inputs[kWeights].where.sizes;
  const Shape& sizes = step.outputs[0].where.sizes;
  Layer(step).add(shader, 1, 1, {0, 3, 4}, 9, {0});
  add_tensor(shader, "x", step.inputs[kX], {0}, 1);
  // Neighbouring windows overlap, so an invocation that has several loads less for each.
  constexpr int64_t kSpan = 4;
  constexpr int64_t kWidestUnrolled = 7;
  const bool overlaps = window[3].is_constant() && window[3].value() <= kWidestUnrolled &&
                        (integers[1] == 1 || integers[1] == 2) && integers[3] == 1;
  const SymInt spans = ceil_div(sizes[3], overlaps ? kSpan : 1);
  const SymInt count = sizes[0] * sizes[2] * spans * ceil_div(sizes[1], 4);
  shader.define("SPAN", overlaps ? kSpan : 1);
  shader.define("SPAN_TAPS", overlaps ? window[3] : 1);
  shader.define("SPAN_STRIDE", overlaps ? integers[1] : 1);
  shader.define("SPANS", spans);
  shader.define("ITEMS", count);
  return shader.finish("depthwise", Geometry::kElements, {count});
}

}  // namespace

void add_window(ShaderBuilder& shader, const SymInt& height, const SymInt& width) {
  const Step& step = shader.step();
  const Shape& integers = step.arguments.integers;
  for (const auto& [axis, name] : {std::pair(0, "Y"), std::pair(1, "X")}) {
    const auto define = [&](std::string_view what, const SymInt& value) {
      shader.define(fmt::format("{}_{}", what, name), value);
    };
    define("TAPS", axis == 0 ? height : width);
    define("STRIDE", integers[axis]);
    define("DILATION", integers[2 + axis]);
    define("PAD", integers[4 + axis]);
    define("INPUTS", step.inputs[0].where.sizes[2 + axis]);
    define("INPUT_STRIDE", step.inputs[0].where.strides[2 + axis]);
    define("OUTPUTS", step.outputs[0].where.sizes[2 + axis]);
  }
}

ShaderSource generate_conv(ShaderBuilder& shader) {
  const Step& step = shader.step();
  const Shape& integers = step.arguments.integers;
  const Shape& weight = step.inputs[kWeights].where.sizes;
  const SymInt& groups = integers[8];
  add_window(shader, weight[2], weight[3]);
  const bool is_transposed = step.kernel == "transposed_conv";
  // The lanes of a product can share a long window.
  constexpr int64_t kMostTapsAlone = 2048;
  const bool is_short = (weight[2] * weight[3]).range().max <= kMostTapsAlone;
  if (!is_transposed && weight[0] == groups && weight[1] == 1 && is_short) return depthwise(shader);

  Layer(step).add(shader, 1, groups, {1, 0, 3, 4}, 9, {0});
  add_tensor(shader, "x", in_groups(step.inputs[kX], 1, groups), {0, 1}, 2);
  shader.define("GROUPS", groups);
  shader.define_flag("IS_PADDED", Shape(integers.begin() + 4, integers.begin() + 8) != Shape(4));
  shader.add(R"(ivec4 row_of(int batch, int row) {{ return {0}_row(batch, row); }}
vec4 left(ivec4 row, int tap, int k) {{ return {0}_left(row, tap, k); }}
int scale_index(int row) {{ return quotient(row, OUTPUTS_Y * OUTPUTS_X); }})",
             is_transposed ? "transposed" : "window");
  const Strided& result = step.outputs[0].where;
  return finish_product(
      shader, {floor_div(weight[0], groups), count_of(result, {0, 2, 3}), weight[1], groups},
      weight[2] * weight[3]);
}

ShaderSource generate_linear(ShaderBuilder& shader) {
  const Step& step = shader.step();
  const Layer layer(step);
  const Placement& x = step.inputs[kX];
  const int last = x.where.rank() - 1;
  const Dims lines = row_major(last);
  layer.add(shader, last, 1, lines, layer.has_scales ? 1 : 0, lines);
  add_tensor(shader, "x", x, lines, last);
  if (layer.has_scales) shader.define("GROUP_SIZE", step.arguments.integers[0]);
  const Shape& weight = step.inputs[kWeights].where.sizes;
  return finish_product(shader, {weight[0], count_of(x.where, lines), weight[1]}, 1);
}

ShaderSource generate_matmul(ShaderBuilder& shader) {
  const Step& step = shader.step();
  const Placement& a = step.inputs[0];
  const int last = a.where.rank() - 1;
  const Dims lines = row_major(last);
  const Dims batches = row_major(last - 1);
  Dims as_weight = {last, last - 1};
  as_weight.insert(as_weight.end(), batches.begin(), batches.end());
  Placement b = step.inputs[1];
  b.where = b.where.permute(as_weight);

  add_tensor(shader, "x", a, lines, last);
  add_weight(shader, "w", b);
  add_tensor(shader, "y", step.outputs[0], lines, last);
  shader.define("COLUMNS", b.where.sizes[0]);
  shader.add(R"(alias sum4 = vec4;
int zero_of(int i) {{ return 0; }}
mat4 right(int batch, int tap, int n, int k) {{ return w_block(w_line(batch), n, k); }}
void finish(int batch, int row, int n, vec4 sum) {{ y_set4(y_line(batch * ROW_COUNT + row), n, sum); }})");
  return finish_product(
      shader,
      {b.where.sizes[0], a.where.sizes[last - 1], a.where.sizes[last], count_of(a.where, batches)},
      1);
}

}  // namespace rushlight::gpu
