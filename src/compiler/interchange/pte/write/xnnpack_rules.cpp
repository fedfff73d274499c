// XNNPACK's support rules. It checks them when a method is loaded, which would be too late.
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

using network::FusedOp;
using network::Input;
using network::Kind;

constexpr size_t kMaxDims = 6;
constexpr int64_t kGroupMultiple = 32;

bool is_plain(const Type& type, const std::optional<Affine>& qparams) {
  return (type.dtype == DType::kF32 || qparams) && !type.shape.empty() &&
         type.shape.size() <= kMaxDims && product(type.shape) != 0;
}

bool is_ratio_within(double ratio, double least, double limit) {
  return ratio >= least && ratio < limit;
}

bool takes_layer(const FusedOp& fused) {
  const network::Op& op = fused.op;
  const network::Tensor& x = fused.inputs[0].tensor;
  const network::Tensor& weight = fused.inputs[1].tensor;
  for (size_t axis = 0; op.kind == Kind::kTransposedConv && axis < 2; ++axis) {
    if (-op.params.pads_after[axis].value() >= op.params.strides[axis].value()) return false;
  }
  if (x.qparams.has_value() != fused.qparams.has_value() || weight.value->byte_count() == 0)
    return false;
  if (weight.scales == nullptr) return !x.qparams;
  if (weight.scales->shape()[1] > 1) {
    return op.quantizes_input && holds_nibbles(*weight.value) &&
           weight.group_size % kGroupMultiple == 0 &&
           weight.value->shape()[1] % weight.group_size == 0;
  }
  if (!x.qparams) return op.kind == Kind::kLinear || op.quantizes_input;
  const float largest = std::ranges::max(elements_of<float>(*in_float32(weight.scales)));
  return x.qparams->scale * largest / fused.qparams->scale < 256;
}

bool takes_elementwise(const FusedOp& fused) {
  using enum ScalarOp;
  const ScalarOp function = fused.op.function;
  // XNNPACK's versions give a finite logarithm of infinity, and wrong sines of large angles.
  if (function == kLog || function == kSin || function == kCos) return false;
  if (!fused.qparams) {
    return std::ranges::count(xnnpack_schema::kFunctions, function,
                              &std::pair<xnnpack_schema::Kind, ScalarOp>::second) > 0;
  }
  const auto ratio = [&](size_t i) {
    return double{fused.inputs[i].tensor.qparams->scale} / fused.qparams->scale;
  };
  if (function == kMul)
    return is_ratio_within(ratio(0) * ratio(1) * fused.qparams->scale, 0x1p-16, 0x1p8);
  return (function == kAdd || function == kSub) && is_ratio_within(ratio(0), 0x1p-10, 0x1p8) &&
         is_ratio_within(ratio(1), 0x1p-10, 0x1p8);
}

bool takes(const FusedOp& fused) {
  const network::Op& op = fused.op;
  const auto operands =
      std::span(fused.inputs).first(network::has_weight(op.kind) ? 1 : fused.inputs.size());
  if (!is_plain(fused.result.type(), fused.qparams) ||
      !std::ranges::all_of(
          operands, [](const Input& x) { return is_plain(x.tensor.type, x.tensor.qparams); })) {
    return false;
  }
  const std::optional<Affine>& from = operands[0].tensor.qparams;
  const bool is_float = !from && !fused.qparams;
  const bool keeps_qparams = std::ranges::all_of(
      operands, [&](const Input& x) { return x.tensor.qparams == fused.qparams; });
  const bool has_similar_scales =
      from && fused.qparams && is_ratio_within(from->scale / fused.qparams->scale, 0x1p-8, 0x1p7);
  const auto fits_window = [&] {
    return product(op.window) != 1 && op.params.strides[0].value() <= op.window[0].value() &&
           op.params.strides[1].value() <= op.window[1].value();
  };
  switch (op.kind) {
    case Kind::kConv:
    case Kind::kTransposedConv:
    case Kind::kLinear: return takes_layer(fused);
    case Kind::kElementwise: return takes_elementwise(fused);
    case Kind::kMatmul:
    case Kind::kSoftmax: return is_float;
    case Kind::kMaxPool: return keeps_qparams && fits_window();
    case Kind::kAveragePool: return is_float && !op.counts_padding && fits_window();
    case Kind::kMean:
      return (is_float || has_similar_scales) && fused.result.rank() == 4 && op.dims == Dims{2, 3};
    case Kind::kConvert:
      return op.is_clamped() ? keeps_qparams : !from || !fused.qparams || has_similar_scales;
    case Kind::kReshape:
      return keeps_qparams && std::ranges::count(op.sizes, false, &SymInt::is_constant) <= 1;
    case Kind::kSlice:
      return keeps_qparams && is_static(fused.shape_of(0)) &&
             is_static(joined(op.starts, op.sizes));
    case Kind::kTranspose:
    case Kind::kPad:
    case Kind::kConcat: return keeps_qparams;
    default: return false;
  }
}

}  // namespace

std::string check_xnnpack_support(const FusedOp& fused) {
  return takes(fused) ? "" : "XNNPACK would refuse it";
}

void adapt_to_xnnpack(QuantizerConfig& settings) {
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
  settings.storage = network::with_int8_layer_outputs;
  settings.has_bfloat16_scales = true;
  settings.smallest_activation_scale = 0x1p-12F;
}

}  // namespace rushlight::pte
