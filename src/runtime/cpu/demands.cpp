#include "runtime/cpu/demands.h"

#include <algorithm>

#include "format/attributes.h"
#include "format/cpu_kernels.h"
#include "runtime/window.h"

namespace rushlight::cpu::demand {
namespace {

using enum DType;
using enum Layout;

constexpr int kChannels = 1;

bool has_unit(const TensorView& x, int dim) {
  return x.strides[dim] == 1 || x.sizes[dim] == 1 || x.element_count() == 0;
}

bool has_unit_rows(const TensorView& x) { return has_unit(x, x.rank - 1); }

bool has_float_panels(const TensorView& weight) {
  return weight.layout == (weight.dtype == kBF16 ? kDotPanels : kPanels) &&
         (weight.dtype == kF32 || weight.dtype == kF16 || weight.dtype == kBF16);
}

// Its bias and its epilogue.
bool finishes(const Call& call, DType other_result = kF32) {
  const DType result = call.outputs[0].dtype;
  return has_unit_rows(call.inputs[2]) && (result == kF32 || result == other_result) &&
         cpu_kernel::suits_map(call.expression);
}

bool is_linear(const Call& call, DType other_result = kF32) {
  return has_unit_rows(call.inputs[0]) && has_unit_rows(call.outputs[0]) &&
         finishes(call, other_result);
}

bool has_quantized_panels(const Call& call) {
  const Layout layout = call.inputs[1].layout;
  const TensorView& scales = call.inputs[3];
  return (layout == kDotPanels || layout == kNibblePanels) && scales.layout == kPanels &&
         (scales.sizes[1] <= 1 || call.integers[0] % cpu_kernel::kGroupMultiple == 0);
}

bool has_pixels(const TensorView& image) { return image.rank == 4 && has_unit(image, kChannels); }

bool is_float_conv(const Call& call) {
  return call.inputs[0].dtype == kF32 && has_pixels(call.outputs[0]) &&
         has_float_panels(call.inputs[1]) && finishes(call);
}

bool is_integer_conv(const Call& call, Layout layout) {
  const IntegerOperands in(call);
  return has_pixels(call.outputs[0]) && in.weight.layout == layout && in.scales.layout == kPanels &&
         in.scales.dtype == kF32 && has_unit_rows(in.weight_sums) && finishes(call, kI8);
}

bool is_depthwise(const Call& call) {
  const TensorView& weight = call.inputs[1];
  return has_pixels(call.inputs[0]) && weight.sizes[1] == 1 &&
         conv_attributes(call).groups == weight.sizes[0];
}

bool is_stem(const Call& call) {
  return conv_attributes(call).groups == 1 &&
         call.inputs[1].sizes[1] <= cpu_kernel::kMaxStemChannels;
}

}  // namespace

bool float32(const Call& call) { return call.inputs[0].dtype == kF32; }
bool ordered(const Call& call) { return float32(call) || call.inputs[0].dtype == kI64; }
bool foldable(const Call& call) { return ordered(call) || call.inputs[0].dtype == kBool; }
bool map(const Call& call) { return cpu_kernel::suits_map(call.expression); }
bool lookup(const Call& call) { return has_unit_rows(call.inputs[1]); }
bool matmul(const Call& call) { return float32(call) && has_unit_rows(call.outputs[0]); }
bool dequantizing_take(const Call& call) { return has_unit_rows(call.outputs[0]); }

bool scatter(const Call& call) {
  const DType dtype = call.outputs[0].dtype;
  return static_cast<Combiner>(call.integers[1]) == Combiner::kReplace || dtype == kF32 ||
         dtype == kI64 || dtype == kBool;
}

bool rows(const Call& call) {
  return matmul(call) && std::ranges::all_of(call.inputs, has_unit_rows);
}

bool attention(const Call& call) {
  const DType keys = call.inputs[1].dtype;
  const DType mask = call.inputs.size() == 4 ? call.inputs[3].dtype : kBool;
  return matmul(call) && std::ranges::all_of(call.inputs.first(3), has_unit_rows) &&
         (keys == kF32 || keys == kF16) && (mask == kBool || mask == kF32);
}

bool recurrence(const Call& call) {
  const TensorView& weight = call.inputs[1];
  return matmul(call) && weight.dtype == kF32 && weight.layout == kPanels &&
         has_unit_rows(call.inputs[0]) &&
         std::ranges::all_of(call.inputs.subspan(2), has_unit_rows);
}

bool linear(const Call& call) {
  return float32(call) && has_float_panels(call.inputs[1]) && is_linear(call);
}

bool dequantizing_linear(const Call& call) { return has_quantized_panels(call) && is_linear(call); }

bool integer_linear(const Call& call) {
  return has_quantized_panels(call) && has_unit_rows(IntegerOperands(call).weight_sums) &&
         is_linear(call, kI8);
}

bool pool2d(const Call& call) { return has_pixels(call.inputs[0]) && has_pixels(call.outputs[0]); }
bool conv2d(const Call& call) { return is_float_conv(call) && has_pixels(call.inputs[0]); }

bool depthwise_conv2d(const Call& call) {
  return is_float_conv(call) && call.inputs[1].dtype == kF32 && is_depthwise(call);
}

bool stem_conv2d(const Call& call) {
  return is_float_conv(call) && call.inputs[1].dtype == kF32 && is_stem(call);
}

bool integer_conv2d(const Call& call) {
  return is_integer_conv(call, kDotPanels) && has_pixels(call.inputs[0]);
}

bool integer_depthwise_conv2d(const Call& call) {
  return is_integer_conv(call, kPanels) && is_depthwise(call);
}

bool integer_stem_conv2d(const Call& call) {
  return is_integer_conv(call, kDotPanels) && is_stem(call);
}

}  // namespace rushlight::cpu::demand
