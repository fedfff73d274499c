// The fused and quantized ops of ExecuTorch's Vulkan backend. Their scales and biases may be padded
// beyond the weight's rows, and a weight's rows beyond the input's width.
#include <cmath>

#include "compiler/import/aten/call.h"
#include "compiler/import/aten/formula.h"
#include "compiler/interchange/pte/read/calls.h"
#include "compiler/interchange/pte/read/container.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/spatial.h"

namespace rushlight::pte {
namespace {

using aten::Call;

ConstantPtr known_tensor(const Call& call, std::string_view name, size_t rank) {
  ConstantPtr value = constant_of(call.tensor(name));
  if (value == nullptr || value->shape().size() != rank || value->byte_count() == 0)
    fail("expected '{}' to be a constant of rank {}", name, rank);
  return value;
}

// The file gives a result's size only as an upper bound, which for a layer's channels is the size.
int64_t result_size(const Call& call, int dim) {
  const Shape sizes = aten::example_layout(call.result_meta()).sizes;
  return sizes.at(aten::wrap_dim(dim, static_cast<int>(sizes.size()))).value();
}

Value leading(const Call& call, std::string_view name, const SymInt& count) {
  return call.has(name) ? slice(flatten(call.tensor(name, DType::kF32)), 0, 0, count) : Value();
}

// `scales` is [rows, groups], or larger.
QuantizedWeight four_bit_weight(ConstantPtr values, const ConstantPtr& scales, int64_t group_size) {
  const SharedTensor all = scales->read();
  Strided layout = layout_of(all.view);
  if (group_size < 1 || !is_float(scales->dtype())) fail("expected float scales for whole groups");
  const Shape needed = {values->shape()[0], ceil_div(values->shape()[1], group_size)};
  if (less(layout.sizes[0], needed[0]) == 1 || less(layout.sizes[1], needed[1]) == 1)
    fail("expected scales of shape {}, found {}", to_string(needed), to_string(layout.sizes));
  layout.sizes = needed;
  return {std::move(values), narrowest_scales(stored_constant(with_layout(all, layout))),
          group_size};
}

Value linear_in_4_bits(const Call& call, Value x) {
  const int64_t group_size = call.integer("group_size");
  const ConstantPtr bytes = known_tensor(call, "weights", 2);
  const ConstantPtr scales = permuted_constant(known_tensor(call, "weight_scales", 2), {1, 0});
  const int64_t width = call.eager_layout("x").sizes.back().value();
  const QuantizedWeight weight =
      four_bit_weight(unpacked_nibbles(bytes, width, false), scales, group_size);
  const Value bias = leading(call, "bias", bytes->shape()[0]);
  const Value y =
      with_quantized_weight(call.graph(), weight, [&](Value w) { return linear(x, w, bias); });
  return cast(slice(y, y.rank() - 1, 0, result_size(call, -1)), call.result_dtype());
}

Value dynamic_linear_in_4_bits(Call& call) {
  const Value x = widened(call.self());
  const auto for_each_row = [&](std::string_view name) {
    const Value given = call.tensor(name, DType::kF32);
    return reshape(given,
                   product(given.shape()) == 1 ? Shape() : with_size(x.shape(), x.rank() - 1, 1));
  };
  const Value scale = for_each_row("input_scales");
  return linear_in_4_bits(call, dequantize(quantize(x, scale, for_each_row("input_zp"))));
}

Value linear_in_4_bits_by_channel(Call& call) {
  const ConstantPtr bytes = known_tensor(call, "weight", 2);
  const int64_t width = call.eager_layout("x").sizes.back().value();
  const ConstantPtr scales = known_tensor(call, "scales", 1);
  const QuantizedWeight weight =
      four_bit_weight(unpacked_nibbles(bytes, width, true),
                      reshaped(scales, std::array{scales->shape()[0], int64_t{1}}), width);
  const auto layer = [&](Value w) { return linear(widened(call.self()), w, {}); };
  return cast(with_quantized_weight(call.graph(), weight, layer), call.result_dtype());
}

Value embedding_in_4_bits(Call& call) {
  const ConstantPtr values = unpacked_nibbles(
      known_tensor(call, "weight", 2), result_size(call, -1), !call.flag("is_linear_weight"));
  const QuantizedWeight table =
      four_bit_weight(values, known_tensor(call, "weight_scales", 2), call.integer("group_size"));
  const auto rows = [&](Value w) { return take(w, 0, call.tensor("indices")); };
  return cast(with_quantized_weight(call.graph(), table, rows), call.result_dtype());
}

Affine qparams_named(const Call& call, const std::string& prefix) {
  return {static_cast<float>(call.real(prefix + "_scale")),
          static_cast<float>(call.real(prefix + "_zero_point"))};
}

Value by_channel(const Call& call, Value values) {
  const Value scales = along(leading(call, "weight_scales", values.size(0)), 0, values.rank());
  return dequantize({values, scales, full(call.graph(), DType::kF32, {}, 0)});
}

Value requantized(const Call& call, Value x) {
  const bool is_rectified = call.has("activation") && call.text("activation") == "relu";
  if (call.has("activation") && !is_rectified && call.text("activation") != "none")
    fail("the activation '{}' is not supported", call.text("activation"));
  return quantize(is_rectified ? apply(ScalarOp::kRelu, {x}) : x, qparams_named(call, "output"))
      .values;
}

Value linear_in_8_bits(const Call& call, Value x) {
  const int64_t rows = result_size(call, -1);
  const Value values =
      slice(slice(constant(call.graph(), known_tensor(call, "weights", 2)), 0, 0, rows), 1, 0,
            call.eager_layout("x").sizes.back());
  return linear(x, by_channel(call, values), leading(call, "bias", rows));
}

// Filters are [O, height * width * I], or for a depthwise layer [height, width, O].
Value conv_in_8_bits(Call& call) {
  const int64_t channels = result_size(call, 1);
  const int64_t groups = call.integer("groups");
  const Shape window = call.sizes("kernel_size", 2);
  Value values = call.tensor("weights");
  if (values.rank() == 3) {
    values = unsqueeze(move_dim(slice(slice(values, 1, 0, window[1]), 2, 0, channels), 2, 0), 1);
  } else {
    const Shape filter = joined(window, {floor_div(call.eager_layout("x").sizes.at(1), groups)});
    values = slice(slice(constant(call.graph(), known_tensor(call, "weights", 2)), 0, 0, channels),
                   1, 0, product(filter));
    values = move_dim(reshape(values, joined({channels}, filter)), 3, 1);
  }
  WindowParams params = {call.sizes("stride", 2), call.sizes("dilation", 2),
                         call.sizes("padding", 2), call.sizes("padding", 2)};
  const bool is_transposed = call.has("output_padding");
  for (int axis = 0; axis < 2 && is_transposed; ++axis)
    params.pads_after[axis] = params.pads_after[axis] - call.sizes("output_padding", 2)[axis];
  const Value x = dequantize(call.self(), qparams_named(call, "input"));
  const Value weight = by_channel(call, values);
  const Value bias = leading(call, "bias", channels);
  return requantized(call,
                     (is_transposed ? transposed_conv : conv)(x, weight, bias, params, groups));
}

Value add_in_8_bits(Call& call) {
  const Value a = dequantize(call.self(), qparams_named(call, "input_a"));
  const Value b = dequantize(call.tensor("input_b"), qparams_named(call, "input_b"));
  return requantized(call, a + (call.real("alpha") == 1 ? b : b * call.real("alpha")));
}

Value pixel_shuffle_in_8_bits(Call& call) {
  const Value x = dequantize(call.self(), qparams_named(call, "input"));
  const SymInt r = call.integer("upscale_factor");
  const SymInt channels = floor_div(x.size(1), r * r);
  const Value cells = reshape(x, {x.size(0), channels, r, r, x.size(2), x.size(3)});
  const Value y = reshape(permute(cells, {0, 1, 4, 2, 5, 3}),
                          {x.size(0), channels, x.size(2) * r, x.size(3) * r});
  return quantize(y, {static_cast<float>(1 / call.real("output_inv_scale")),
                      static_cast<float>(call.real("output_zero_point"))})
      .values;
}

// Turns each pair of neighbours in x's last dimension.
Value rotate_pairs(Value x, Value cosines, Value sines) {
  const int last = x.rank() - 1;
  const SymInt half = floor_div(x.size(last), 2);
  const Value a = slice(widened(x), last, 0, half, 2);
  const Value b = slice(widened(x), last, 1, half, 2);
  const Value first = unsqueeze(a * cosines - b * sines, last + 1);
  const Value second = unsqueeze(a * sines + b * cosines, last + 1);
  return cast(reshape(concat({first, second}, last + 1), x.shape()), x.dtype());
}

Values rotate_neighbours(Call& call) {
  const auto table = [&](std::string_view name) {
    const Value given = call.tensor(name, DType::kF32);
    return given.rank() == 2 ? unsqueeze(given, 1) : given;
  };
  const Value cosines = table("freqs_cos");
  const Value sines = table("freqs_sin");
  return {rotate_pairs(call.self(), cosines, sines),
          rotate_pairs(call.tensor("xk"), cosines, sines)};
}

Value rotate_by_pairs(Call& call) {
  const Value x = call.self();
  const Value pairs =
      reshape(call.tensor("freqs_cis", DType::kF32), {x.size(1), floor_div(x.size(2), 2), 2});
  const Value cosines = select(pairs, 2, 0);
  return rotate_pairs(x, cosines, select(pairs, 2, 1));
}

Values rotate_halves(Call& call) {
  const auto table = [&](std::string_view name) {
    return unsqueeze(
        slice(call.tensor(name, DType::kF32), 0, call.size("start_pos"), call.self().size(1)), 1);
  };
  const Value cosines = table("freqs_cos");
  const Value sines = table("freqs_sin");
  const SymInt& width = cosines.size(-1);
  const SymInt half = floor_div(width, 2);
  Values results;
  for (const Value x : {widened(call.self()), widened(call.tensor("xk"))}) {
    const Value turned = concat({-slice(x, 3, half, half), slice(x, 3, 0, half)}, 3) * sines;
    const Value head = slice(x, 3, 0, width) * cosines + turned;
    results.push_back(
        cast(concat({head, slice(x, 3, width, x.size(3) - width)}, 3), call.result_dtype()));
  }
  return results;
}

Value plain_attention(Call& call) {
  const double scale = call.has("scale")
                           ? call.real("scale")
                           : 1 / std::sqrt(static_cast<double>(call.self().size(-1).value()));
  return attention(call.self(), call.tensor("k"), call.tensor("v"),
                   call.optional_tensor("attn_mask"), false, scale, NAN);
}

Value grid_priors(Call& call) {
  const Shape grid = {call.self().size(-2), call.self().size(-1), 1};
  const auto centres = [&](int dim) {
    const Value place = cast(iota(call.graph(), grid[dim]), call.result_dtype());
    return expand(along((place + call.real("offset")) * call.real("stride"), dim, 3), grid);
  };
  return reshape(concat({centres(1), centres(0)}, 2), {grid[0] * grid[1], 2});
}

}  // namespace

aten::OpRows vulkan_ops() {
  return {
      {"et_vk::linear_q4gsw.default(x, weights, weight_scales, group_size, bias=None)",
       [](Call& c) { return linear_in_4_bits(c, widened(c.self())); }},
      {"et_vk::linear_dq8ca_q4gsw.default(x, input_scales, input_zp, weights, weight_sums, "
       "weight_scales, group_size, bias=None)",
       dynamic_linear_in_4_bits},
      {"et_vk::linear_qcs4w.default(x, weight, scales)", linear_in_4_bits_by_channel},
      {"et_vk::embedding_q4gsw.default(weight, weight_scales, group_size, indices, "
       "is_linear_weight=False)",
       embedding_in_4_bits},
      {"_weight_int8pack_mm(x, weights, weight_scales)",
       [](Call& c) { return cast(linear_in_8_bits(c, widened(c.self())), c.result_dtype()); }},
      {"et_vk::linear_q8ta_q8csw.default(x, input_scale, input_zero_point, weights, weight_sums, "
       "weight_scales, bias=None)",
       [](Call& c) {
         const Value x = dequantize(quantize(widened(c.self()), qparams_named(c, "input")));
         return cast(linear_in_8_bits(c, x), c.result_dtype());
       }},
      {"et_vk::q8ta_linear.default et_vk::q8ta_linear_gemv.default(x, input_scale, "
       "input_zero_point, weights, weight_sums, weight_scales, output_scale, output_zero_point, "
       "bias=None, activation='none')",
       [](Call& c) {
         return requantized(c,
                            linear_in_8_bits(c, dequantize(c.self(), qparams_named(c, "input"))));
       }},
      {"et_vk::q8ta_conv2d.default et_vk::q8ta_conv2d_pw.default et_vk::q8ta_conv2d_dw.default(x, "
       "input_scale, input_zero_point, weights, weight_sums, weight_scales, output_scale, "
       "output_zero_point, bias, kernel_size, stride, padding, dilation, groups, "
       "activation='none')",
       conv_in_8_bits},
      {"et_vk::q8ta_conv2d_transposed.default(x, input_scale, input_zero_point, weights, "
       "weight_sums, weight_scales, output_scale, output_zero_point, bias, kernel_size, stride, "
       "padding, output_padding, dilation, groups, activation='none')",
       conv_in_8_bits},
      {"et_vk::q8ta_add.default(input_a, input_b, input_a_scale, input_a_zero_point, "
       "input_b_scale, "
       "input_b_zero_point, output_scale, output_zero_point, alpha)",
       add_in_8_bits},
      {"et_vk::q8ta_relu.default(x, input_scale, input_zero_point, output_scale, "
       "output_zero_point, activation='relu')",
       [](Call& c) { return requantized(c, dequantize(c.self(), qparams_named(c, "input"))); }},
      {"et_vk::q8ta_pixel_shuffle.default(x, input_scale, input_zero_point, output_inv_scale, "
       "output_zero_point, upscale_factor)",
       pixel_shuffle_in_8_bits},
      {"et_vk::apply_rotary_emb.default(xq, xk, freqs_cos, freqs_sin)", rotate_neighbours},
      {"et_vk::apply_rotary_emb_hf.default(xq, xk, freqs_cos, freqs_sin, start_pos)",
       rotate_halves},
      {"et_vk::apply_rotary_emb_interleaved.default(x, freqs_cis)", rotate_by_pairs},
      {"et_vk::sdpa.default(q, k, v, attn_mask=None, scale=None)", plain_attention},
      {"et_vk::swiglu.default(gate, up)",
       [](Call& c) { return apply(ScalarOp::kSilu, {c.self()}) * c.tensor("up"); }},
      {"et_vk::rms_norm.default(x, weight, eps)",
       [](Call& c) { return rms_norm(c.self(), c.tensor("weight"), c.real("eps")); }},
      {"et_vk::grid_priors.default(x, stride, offset)", grid_priors},
      {"et_vk::select_as_symint.default(x, dim, index)",
       [](Call& c) -> aten::Item {
         const SymInt index = c.size("index");
         const SymInt place = index + less(index, 0) * c.self().size(c.dim());
         return c.scope().read_integer(select(c.self(), c.dim(), place));
       }},
  };
}

}  // namespace rushlight::pte
