// Convolution, and its patches on their own.
#include "compiler/import/aten/call.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/patches.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// These ops also take one sample, with no batch dimension.
Value batched(const Call& call, int rank, const std::function<Value(Value)>& op) {
  const Value x = call.self();
  return x.rank() == rank - 1 ? squeeze(op(unsqueeze(x, 0)), 0) : op(x);
}

WindowParams params_of(const Call& call, const Shape& window) {
  const auto axes = static_cast<int>(window.size());
  WindowParams params = {call.sizes("stride", axes), call.sizes("dilation", axes)};
  if (!std::holds_alternative<std::string>(call.argument("padding").value)) {
    params.pads_before = params.pads_after = call.sizes("padding", axes);
    return params;
  }
  for (int axis = 0; axis < axes; ++axis) {
    const SymInt total =
        call.text("padding") == "same" ? (window[axis] - 1) * params.dilations[axis] : 0;
    params.pads_before.push_back(floor_div(total, 2));
    params.pads_after.push_back(total - floor_div(total, 2));
  }
  return params;
}

// From [C, O / groups, ...] to [O, C / groups, ...].
Value with_outputs_first(Value weight, int64_t groups) {
  const Shape window = part_of(weight.shape(), 2, weight.rank());
  const SymInt inputs = floor_div(weight.size(0), groups);
  const Value grouped = reshape(weight, joined({groups, inputs, weight.size(1)}, window));
  return reshape(transpose(grouped, 1, 2), joined({groups * weight.size(1), inputs}, window));
}

Value convolution(Call& call) {
  const Value weight = call.tensor("weight");
  if (weight.rank() < 3) fail("expected a weight of at least 3 dimensions");
  const Value bias = call.optional_tensor("bias");
  const int64_t groups = call.integer("groups");
  WindowParams params = params_of(call, part_of(weight.shape(), 2, weight.rank()));
  if (call.has("transposed") ? !call.flag("transposed") : !call.has("output_padding")) {
    return batched(call, weight.rank(),
                   [&](Value x) { return conv(x, weight, bias, params, groups); });
  }
  const Shape extra = call.sizes("output_padding", weight.rank() - 2);
  for (size_t i = 0; i < extra.size(); ++i) params.pads_after[i] = params.pads_after[i] - extra[i];
  return batched(call, weight.rank(), [&](Value x) {
    return transposed_conv(x, with_outputs_first(weight, groups), bias, params, groups);
  });
}

Value image_to_columns(Call& call) {
  const Shape window = call.sizes("kernel_size", 2);
  return batched(call, 4, [&](Value x) {
    if (x.rank() != 4) fail("expected 3 or 4 dimensions, found {}", x.rank());
    const Value all = patches(x, window, params_of(call, window));
    return reshape(all, {x.size(0), x.size(1) * product(window), all.size(4) * all.size(5)});
  });
}

Value columns_to_image(Call& call) {
  const Shape window = call.sizes("kernel_size", 2);
  const Shape sizes = call.sizes("output_size", 2);
  const WindowParams params = params_of(call, window);
  return batched(call, 3, [&](Value columns) {
    Shape shape = joined({columns.size(0), floor_div(columns.size(1), product(window))}, window);
    for (const int axis : {0, 1})
      shape.push_back(window_count(sizes[axis], window[axis], params, axis));
    Value x = permute(reshape(widened(columns), shape), {0, 1, 4, 2, 5, 3});
    for (const int axis : {0, 1}) {
      const int dim = axis + 2;
      const SymInt span = (window[axis] - 1) * params.dilations[axis] + 1;
      const Value zeros = full(x.graph(), x.dtype(), with_size(x.shape(), dim + 1, span), 0);
      x = overlap_add(update_slice(zeros, x, dim + 1, 0, params.dilations[axis]), dim,
                      params.strides[axis].value());
      const SymInt& before = params.pads_before[axis];
      x = slice(pad(x, dim, 0, before + sizes[axis] - x.size(dim), 0), dim, before, sizes[axis]);
    }
    return cast(x, columns.dtype());
  });
}

}  // namespace

OpRows spatial_ops() {
  return {
      {"conv1d conv2d conv3d(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)",
       convolution},
      {"conv1d.padding conv2d.padding conv3d.padding(input, weight, bias=None, stride=1, "
       "padding='valid', dilation=1, groups=1)",
       convolution},
      {"conv_transpose1d conv_transpose2d.input conv_transpose3d.input(input, weight, bias=None, "
       "stride=1, padding=0, output_padding=0, groups=1, dilation=1)",
       convolution},
      {"convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding, "
       "groups)",
       convolution},
      {"_convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding, "
       "groups, benchmark, deterministic, cudnn_enabled, allow_tf32)",
       convolution},
      {"im2col(self, kernel_size, dilation, padding, stride)", image_to_columns},
      {"col2im(self, output_size, kernel_size, dilation, padding, stride)", columns_to_image},
  };
}

}  // namespace rushlight::aten
