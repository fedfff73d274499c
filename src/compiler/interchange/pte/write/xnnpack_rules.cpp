// What XNNPACK takes. It checks these when a method is loaded, so on a device they would be too
// late.
#include <algorithm>

#include "compiler/interchange/network/storage.h"
#include "compiler/interchange/pte/write/writer.h"
#include "compiler/interchange/pte/write/xnnpack.h"
#include "compiler/interchange/schemas/xnnpack.h"
#include "compiler/ir/nibbles.h"
#include "compiler/ops/views.h"
#include "compiler/quantize/weights.h"
#include "support/error.h"

namespace rushlight::pte {
namespace {

using network::Kind;
using network::Source;
using network::Unit;

constexpr size_t kMostDims = 6;
constexpr int64_t kGroupMultiple = 32;

bool is_plain(const Type& type, const std::optional<Affine>& steps) {
  return (type.dtype == DType::kF32 || steps) && !type.shape.empty() &&
         type.shape.size() <= kMostDims && product(type.shape) != 0;
}

bool is_ratio_within(double ratio, double least, double limit) {
  return ratio >= least && ratio < limit;
}

bool takes_layer(const Unit& unit) {
  const network::Op& op = unit.op;
  const network::Tensor& x = unit.inputs[0].tensor;
  const network::Tensor& weight = unit.inputs[1].tensor;
  for (size_t axis = 0; op.kind == Kind::kTransposedConv && axis < 2; ++axis) {
    if (-op.steps.pads_after[axis].value() >= op.steps.strides[axis].value()) return false;
  }
  if (x.steps.has_value() != unit.steps.has_value() || weight.value->byte_count() == 0)
    return false;
  if (weight.scales == nullptr) return !x.steps;
  if (weight.scales->shape()[1] > 1) {
    return op.quantizes_input && holds_nibbles(*weight.value) &&
           weight.group_size % kGroupMultiple == 0 &&
           weight.value->shape()[1] % weight.group_size == 0;
  }
  if (!x.steps) return op.kind == Kind::kLinear || op.quantizes_input;
  const float largest = std::ranges::max(elements_of<float>(*in_float32(weight.scales)));
  return x.steps->scale * largest / unit.steps->scale < 256;
}

bool takes_elementwise(const Unit& unit) {
  using enum ScalarOp;
  const ScalarOp function = unit.op.function;
  // Its own give finite logarithms of infinity, and no sines of large angles.
  if (function == kLog || function == kSin || function == kCos) return false;
  if (!unit.steps) {
    return std::ranges::count(xnnpack_schema::kFunctions, function,
                              &std::pair<xnnpack_schema::Kind, ScalarOp>::second) > 0;
  }
  const auto ratio = [&](size_t i) {
    return double{unit.inputs[i].tensor.steps->scale} / unit.steps->scale;
  };
  if (function == kMul)
    return is_ratio_within(ratio(0) * ratio(1) * unit.steps->scale, 0x1p-16, 0x1p8);
  return (function == kAdd || function == kSub) && is_ratio_within(ratio(0), 0x1p-10, 0x1p8) &&
         is_ratio_within(ratio(1), 0x1p-10, 0x1p8);
}

bool takes(const Unit& unit) {
  const network::Op& op = unit.op;
  const auto operands =
      std::span(unit.inputs).first(network::has_weight(op.kind) ? 1 : unit.inputs.size());
  if (!is_plain(unit.result.type(), unit.steps) ||
      !std::ranges::all_of(
          operands, [](const Source& x) { return is_plain(x.tensor.type, x.tensor.steps); })) {
    return false;
  }
  const std::optional<Affine>& from = operands[0].tensor.steps;
  const bool is_float = !from && !unit.steps;
  const bool keeps_steps =
      std::ranges::all_of(operands, [&](const Source& x) { return x.tensor.steps == unit.steps; });
  const bool has_near_steps =
      from && unit.steps && is_ratio_within(from->scale / unit.steps->scale, 0x1p-8, 0x1p7);
  const auto fits_window = [&] {
    return product(op.window) != 1 && op.steps.strides[0].value() <= op.window[0].value() &&
           op.steps.strides[1].value() <= op.window[1].value();
  };
  switch (op.kind) {
    case Kind::kConv:
    case Kind::kTransposedConv:
    case Kind::kLinear: return takes_layer(unit);
    case Kind::kElementwise: return takes_elementwise(unit);
    case Kind::kMatmul:
    case Kind::kSoftmax: return is_float;
    case Kind::kMaxPool: return keeps_steps && fits_window();
    case Kind::kAveragePool: return is_float && !op.counts_padding && fits_window();
    case Kind::kMean:
      return (is_float || has_near_steps) && unit.result.rank() == 4 && op.dims == Dims{2, 3};
    case Kind::kConvert:
      return op.is_clamped() ? keeps_steps : !from || !unit.steps || has_near_steps;
    case Kind::kReshape:
      return keeps_steps && std::ranges::count(op.sizes, false, &SymInt::is_constant) <= 1;
    case Kind::kSlice:
      return keeps_steps && is_static(unit.shape_of(0)) && is_static(joined(op.starts, op.sizes));
    case Kind::kTranspose:
    case Kind::kPad:
    case Kind::kConcat: return keeps_steps;
    default: return false;
  }
}

}  // namespace

std::string xnnpack_obstacle(const Unit& unit) {
  return takes(unit) ? "" : "XNNPACK would refuse it";
}

void adapt_to_xnnpack(Settings& settings) {
  std::vector<Scheme> asked = {settings.scheme, settings.precision};
  for (const auto& [filter, scheme] : settings.overrides) asked.push_back(scheme);
  for (const Scheme scheme : asked) {
    if (scheme == Scheme::kInt4Weights) {
      fail(
          "a .pte cannot hold int4-weights, since XNNPACK multiplies 4-bit weights only by int8 "
          "activations. Choose int4 or int8-weights, or write a .rush");
    }
    if (is_half(scheme)) {
      fail(
          "a .pte cannot hold {} weights: they would be rounded, and still take 32 bits each. "
          "Leave them in fp32, choose int8-weights, or write a .rush",
          name_of(scheme));
    }
  }
  if (std::ranges::any_of(asked, is_4_bit) && settings.group_size % kGroupMultiple != 0) {
    fail("group size: expected a multiple of {} for a .pte, found {}", kGroupMultiple,
         settings.group_size);
  }
  settings.storage = network::with_layers_results;
  settings.has_plain_scales = true;
  settings.smallest_activation_scale = 0x1p-12F;
}

}  // namespace rushlight::pte
