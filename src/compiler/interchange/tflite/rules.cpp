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

std::string obstacle_of_steps(const network::Unit& unit) {
  const Op& op = unit.op;
  if (fixed_steps(op).value_or(*unit.steps) != *unit.steps)
    return "its result is not on the fixed scale that TFLite demands";
  const auto differs = [&](const network::Source& x) { return x.tensor.steps != unit.steps; };
  if (shares_steps(op) && std::ranges::any_of(unit.inputs, differs))
    return "its operands and its result are on different scales";
  return activation_for(op, *unit.steps) ? "" : "TFLite has no such clamp";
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

std::optional<Activation> activation_for(const Op& op, const Affine& steps) {
  const auto on_steps = [&](float low, float high) {
    return std::pair(quantized(low, 1 / steps.scale, steps.zero_point),
                     quantized(high, 1 / steps.scale, steps.zero_point));
  };
  const auto wanted = on_steps(op.low, op.high);
  if (wanted == on_steps(-INFINITY, INFINITY)) return Activation::None;
  if (wanted == on_steps(0, INFINITY)) return Activation::Relu;
  if (wanted == on_steps(0, 6)) return Activation::Relu6;
  if (wanted == on_steps(-1, 1)) return Activation::ReluWithinOne;
  return std::nullopt;
}

bool has_padding(const Op& op) {
  return joined(op.steps.pads_before, op.steps.pads_after) != Shape(4, 0);
}

bool pads_the_same(const Op& op, const Shape& image) {
  for (int axis = 0; axis < 2; ++axis) {
    const SymInt& stride = op.steps.strides[axis];
    const SymInt count = ceil_div(image[axis], stride);
    const SymInt span = (op.window[axis] - 1) * op.steps.dilations[axis] + 1;
    const SymInt total = max((count - 1) * stride + span - image[axis], 0);
    if (count != window_count(image[axis], op.window[axis], op.steps, axis) ||
        floor_div(total, 2) != op.steps.pads_before[axis]) {
      return false;
    }
  }
  return true;
}

std::optional<Affine> fixed_steps(const Op& op) {
  if (op.kind == Kind::kSoftmax || op.function == ScalarOp::kSigmoid) return Affine{0x1p-8F, -128};
  return op.function == ScalarOp::kTanh ? std::optional(Affine{0x1p-7F, 0}) : std::nullopt;
}

bool shares_steps(const Op& op) {
  return network::only_moves(op.kind) || op.kind == Kind::kMaxPool ||
         op.kind == Kind::kAveragePool || op.function == ScalarOp::kMaximum ||
         op.function == ScalarOp::kMinimum;
}

std::string obstacle(const network::Unit& unit) {
  const Op& op = unit.op;
  if (!builtin_for(op)) return "there is no int8 operator for " + name_of(op);
  const auto is_fixed = [](const network::Source& x) { return is_static(x.tensor.type.shape); };
  if (!is_static(joined(unit.result.shape(), op.starts)) ||
      !std::ranges::all_of(unit.inputs, is_fixed))
    return "its sizes vary from call to call";
  if (product(unit.result.shape()) == 0 || product(unit.shape_of(0)) == 0) return "it is empty";
  if (op.kind == Kind::kConv && op.groups > 1 && unit.shape_of(1)[1] != 1) return "it has groups";
  if (op.kind == Kind::kMaxPool && op.steps.dilations != Shape{1, 1}) return "it is dilated";
  if (op.kind == Kind::kAveragePool && has_padding(op) && !op.counts_padding &&
      !pads_the_same(op, part_of(unit.shape_of(0), 2, 4))) {
    return "it leaves out padding that is not TFLite's";
  }
  return unit.steps ? obstacle_of_steps(unit) : "";
}

}  // namespace rushlight::tflite
