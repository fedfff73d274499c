// Convolution and pooling.
#include "compiler/ops/spatial.h"

#include "compiler/error.h"
#include "compiler/import/aten/call.h"
#include "compiler/ops/reductions.h"

namespace rushlight::aten {
namespace {

// These ops also take one sample, with no batch dimension.
Value batched(const Call& call, int axes, const std::function<Value(Value)>& op) {
  const Value x = call.self();
  return x.rank() == axes + 1 ? squeeze(op(unsqueeze(x, 0)), 0) : op(x);
}

Value convolution(Call& call) {
  if (call.has("transposed") && call.flag("transposed"))
    fail("transposed convolution is not supported");
  const Value weight = call.tensor("weight");
  const int axes = std::max(weight.rank() - 2, 0);
  WindowSteps steps = {call.sizes("stride", axes), call.sizes("dilation", axes)};
  if (!std::holds_alternative<std::string>(call.argument("padding").value)) {
    steps.pads_before = steps.pads_after = call.sizes("padding", axes);
  } else {
    for (int axis = 0; axis < axes; ++axis) {
      const SymInt total =
          call.text("padding") == "same" ? (weight.size(axis + 2) - 1) * steps.dilations[axis] : 0;
      steps.pads_before.push_back(floor_div(total, 2));
      steps.pads_after.push_back(total - floor_div(total, 2));
    }
  }
  return batched(call, axes, [&](Value x) {
    return conv(x, weight, call.optional_tensor("bias"), steps, call.integer("groups"));
  });
}

std::function<Outputs(Call&)> pooling(Combiner combiner, int axes) {
  return [=](Call& call) {
    const Shape window = call.sizes("kernel_size", axes);
    const Shape padding = call.sizes("padding", axes);
    const WindowSteps steps = {call.sizes("stride").empty() ? window : call.sizes("stride", axes),
                               call.has("dilation") ? call.sizes("dilation", axes) : Shape(axes, 1),
                               padding, padding};
    const PoolOptions options = {
        combiner, call.flag("ceil_mode"),
        call.has("count_include_pad") && call.flag("count_include_pad"),
        call.has("divisor_override") ? call.integer("divisor_override") : 0};
    return batched(call, axes, [&](Value x) { return pool(x, window, steps, options); });
  };
}

std::function<Outputs(Call&)> adaptive_average(int axes) {
  return [axes](Call& call) {
    if (call.sizes("output_size", axes) != Shape(axes, 1))
      fail("only an output size of 1 is supported");
    const Dims all = row_major(call.self().rank());
    return reduce(Combiner::kMean, call.self(),
                  Dims(all.end() - std::min<ptrdiff_t>(axes, std::ssize(all)), all.end()));
  };
}

}  // namespace

OpRows spatial_ops() {
  using enum Combiner;
  return {
      {"conv1d conv2d conv3d(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)",
       convolution},
      {"conv1d.padding conv2d.padding conv3d.padding(input, weight, bias=None, stride=1, "
       "padding='valid', dilation=1, groups=1)",
       convolution},
      {"convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding, "
       "groups)",
       convolution},
      {"max_pool1d(self, kernel_size, stride=[], padding=0, dilation=1, ceil_mode=False)",
       pooling(kMax, 1)},
      {"max_pool2d(self, kernel_size, stride=[], padding=0, dilation=1, ceil_mode=False)",
       pooling(kMax, 2)},
      {"max_pool3d(self, kernel_size, stride=[], padding=0, dilation=1, ceil_mode=False)",
       pooling(kMax, 3)},
      {"avg_pool1d(self, kernel_size, stride=[], padding=0, ceil_mode=False, "
       "count_include_pad=True)",
       pooling(kMean, 1)},
      {"avg_pool2d(self, kernel_size, stride=[], padding=0, ceil_mode=False, "
       "count_include_pad=True, divisor_override=None)",
       pooling(kMean, 2)},
      {"avg_pool3d(self, kernel_size, stride=[], padding=0, ceil_mode=False, "
       "count_include_pad=True, divisor_override=None)",
       pooling(kMean, 3)},
      {"adaptive_avg_pool1d(self, output_size)", adaptive_average(1)},
      {"adaptive_avg_pool2d _adaptive_avg_pool2d(self, output_size)", adaptive_average(2)},
      {"adaptive_avg_pool3d _adaptive_avg_pool3d(self, output_size)", adaptive_average(3)},
  };
}

}  // namespace rushlight::aten
