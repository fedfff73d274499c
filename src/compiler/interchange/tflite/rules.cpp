#include <algorithm>

#include "compiler/interchange/tflite/tflite.h"
#include "compiler/ops/views.h"

namespace rushlight::tflite {
namespace {

using network::Kind;
using network::Op;
using tflite_schema::Activation;
using tflite_schema::Code;

std::optional<Builtin> function_for(ScalarOp function) {
  switch (function) {
    case ScalarOp::kAdd: return {{Code::Add, 2}};
    case ScalarOp::kSub: return {{Code::Sub, 2}};
    case ScalarOp::kMul: return {{Code::Mul, 3}};
    case ScalarOp::kMaximum: return {{Code::Maximum, 2}};
    case ScalarOp::kMinimum: return {{Code::Minimum, 2}};
    case ScalarOp::kAbs: return {{Code::Abs, 2}};
    case ScalarOp::kExp: return {{Code::Exp, 2}};
    case ScalarOp::kSigmoid: return {{Code::Sigmoid, 2}};
    case ScalarOp::kTanh: return {{Code::Tanh, 2}};
    case ScalarOp::kHardswish: return {{Code::Hardswish, 1}};
    default: return std::nullopt;
  }
}

std::string why_qparams_unsupported(const network::FusedOp& fused) {
  const Op& op = fused.op;
  if (fixed_qparams(op).value_or(*fused.qparams) != *fused.qparams)
    return "its result is not on the fixed scale that TFLite demands";
  const auto differs = [&](const network::Input& x) { return x.tensor.qparams != fused.qparams; };
  if (shares_qparams(op) && std::ranges::any_of(fused.inputs, differs))
    return "its operands and its result are on different scales";
  return activation_for(op, *fused.qparams) ? "" : "TFLite has no such clamp";
}

}  // namespace

std::optional<Builtin> builtin_for(const Op& op) {
  switch (op.kind) {
    case Kind::kConv: return {{Code::Conv, 3}};
    case Kind::kLinear: return {{Code::Linear, 5}};
    case Kind::kMaxPool: return {{Code::MaxPool, 2}};
    case Kind::kAveragePool: return {{Code::AveragePool, 2}};
    case Kind::kMean: return {{Code::Mean, 2}};
    case Kind::kSoftmax: return {{Code::Softmax, 2}};
    case Kind::kElementwise: return function_for(op.function);
    case Kind::kConvert: return {{Code::Quantize, 2}};
    case Kind::kTranspose: return {{Code::Transpose, 2}};
    case Kind::kReshape: return {{Code::Reshape, 1}};
    case Kind::kSlice: return {{Code::Slice, 2}};
    case Kind::kPad: return {{Code::Pad, 2}};
    case Kind::kConcat: return {{Code::Concat, 2}};
    default: return std::nullopt;
  }
}

std::optional<Activation> activation_for(const Op& op, const Affine& qparams) {
  const auto with_qparams = [&](float low, float high) {
    return std::pair(quantized(low, 1 / qparams.scale, qparams.zero_point),
                     quantized(high, 1 / qparams.scale, qparams.zero_point));
  };
  const auto wanted = with_qparams(op.low, op.high);
  if (wanted == with_qparams(-INFINITY, INFINITY)) return Activation::None;
  if (wanted == with_qparams(0, INFINITY)) return Activation::Relu;
  if (wanted == with_qparams(0, 6)) return Activation::Relu6;
  if (wanted == with_qparams(-1, 1)) return Activation::ReluWithinOne;
  return std::nullopt;
}

bool has_padding(const Op& op) {
  return joined(op.params.pads_before, op.params.pads_after) != Shape(4, 0);
}

bool is_same_padding(const Op& op, const Shape& image) {
  for (int axis = 0; axis < 2; ++axis) {
    const SymInt& stride = op.params.strides[axis];
    const SymInt count = ceil_div(image[axis], stride);
    const SymInt span = (op.window[axis] - 1) * op.params.dilations[axis] + 1;
    const SymInt total = max((count - 1) * stride + span - image[axis], 0);
    if (count != window_count(image[axis], op.window[axis], op.params, axis) ||
        floor_div(total, 2) != op.params.pads_before[axis]) {
      return false;
    }
  }
  return true;
}

std::optional<Affine> fixed_qparams(const Op& op) {
  if (op.kind == Kind::kSoftmax || op.function == ScalarOp::kSigmoid) return Affine{0x1p-8F, -128};
  return op.function == ScalarOp::kTanh ? std::optional(Affine{0x1p-7F, 0}) : std::nullopt;
}

bool shares_qparams(const Op& op) {
  return network::is_data_movement(op.kind) || op.kind == Kind::kMaxPool ||
         op.kind == Kind::kAveragePool || op.function == ScalarOp::kMaximum ||
         op.function == ScalarOp::kMinimum;
}

std::string why_unsupported(const network::FusedOp& fused) {
  const Op& op = fused.op;
  if (!builtin_for(op)) return "there is no int8 operator for " + name_of(op);
  const auto is_fixed = [](const network::Input& x) { return is_static(x.tensor.type.shape); };
  if (!is_static(joined(fused.result.shape(), op.starts)) ||
      !std::ranges::all_of(fused.inputs, is_fixed))
    return "its sizes vary from call to call";
  if (product(fused.result.shape()) == 0 || product(fused.shape_of(0)) == 0) return "it is empty";
  if (op.kind == Kind::kConv && op.groups > 1 && fused.shape_of(1)[1] != 1) return "it has groups";
  if (op.kind == Kind::kMaxPool && op.params.dilations != Shape{1, 1}) return "it is dilated";
  if (op.kind == Kind::kAveragePool && has_padding(op) && !op.counts_padding &&
      !is_same_padding(op, part_of(fused.shape_of(0), 2, 4))) {
    return "it leaves out padding that is not TFLite's";
  }
  return fused.qparams ? why_qparams_unsupported(fused) : "";
}

}  // namespace rushlight::tflite
