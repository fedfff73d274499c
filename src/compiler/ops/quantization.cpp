#include "compiler/ops/quantization.h"

#include <algorithm>

#include "compiler/ops/assembly.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/kernel_op.h"
#include "compiler/ops/spatial.h"

namespace rushlight {
namespace {

// Keeps a search along a long chain of views from making a pass quadratic.
constexpr int kMaxRearrangements = 12;

std::vector<Type> infer_conversion(const Node& node, Inference& rules) {
  rules.expect_inputs(3, 3);
  const Value x = node.inputs[0];
  const bool quantizes = node.is(kQuantize);
  rules.expect(x.dtype() == (quantizes ? DType::kF32 : DType::kI8),
               quantizes ? "a float32 tensor" : "an int8 tensor");
  for (const Value parameter : std::span(node.inputs).subspan(1)) {
    rules.expect(parameter.dtype() == DType::kF32, "a float32 scale and zero point");
    rules.require_shape(parameter, x.shape(), "the scale and zero point");
  }
  return {{quantizes ? DType::kI8 : DType::kF32, x.shape()}};
}

std::vector<Type> infer_quantize_rows(const NodeOp::QuantizeRows& op, Inference& rules) {
  rules.expect(op.x.dtype() == DType::kF32 && op.x.rank() >= 1, "float32 rows");
  rules.expect(
      op.factors == nullptr || op.factors->type() == Type{DType::kF32, {op.x.shape().back()}},
      "a float32 factor for each column");
  const Type for_each_row = {DType::kF32, with_size(op.x.shape(), op.x.rank() - 1, 1)};
  return {{DType::kI8, op.x.shape()}, for_each_row, for_each_row};
}

Value conversion(ScalarOp op, DType dtype, Value x, Value factor, Value zero_point) {
  ExpressionBuilder builder;
  const std::array terms = {builder.element(x), builder.element(factor),
                            builder.element(zero_point)};
  return map(x.graph(), builder.finish(builder.apply(op, dtype, terms)), x.shape());
}

Value decompose_quantize(const Node& node) {
  const Value scale = node.inputs[1];
  const Value compact = scale.made_by(kExpand) != nullptr ? scale.node()->inputs[0] : scale;
  return conversion(ScalarOp::kQuantize, DType::kI8, node.inputs[0],
                    expand(1 / compact, scale.shape()), node.inputs[2]);
}

Value decompose_dequantize(const Node& node) {
  const Values& in = node.inputs;
  return conversion(ScalarOp::kDequantize, DType::kF32, in[0], in[1], in[2]);
}

std::optional<float> uniform_float(Value x) {
  ExpressionBuilder builder;
  const Term term = builder.finish(builder.element(x)).terms.back();
  if (term.op != ScalarOp::kConstant) return std::nullopt;
  return static_cast<float>(term.immediate.real());
}

// With `is_operand`, whether x can be worked out now. Constant folding leaves an int8 zero point
// that is cast to float, which it takes for a weight.
bool is_known_within(Value x, bool is_operand, int budget) {
  const Node* node = x.node();
  if (node == nullptr || budget == 0 || !is_static(KernelArguments(*node).integers)) return false;
  const auto all_known = [&](bool as_operands) {
    return std::ranges::all_of(
        node->inputs, [&](Value input) { return is_known_within(input, as_operands, budget - 1); });
  };
  if (node->op->view != nullptr || node->is(kConcat)) return all_known(is_operand);
  if (!is_operand) return node->is(kDequantize) && all_known(true);
  return node->is(kConstant) || (node->is(kMap) && node->inputs.size() == 1 && all_known(true));
}

}  // namespace

const OpDef kQuantize = {
    .name = "quantize",
    .infer = infer_conversion,
    .decompose = decompose_quantize,
};

const OpDef kDequantize = {
    .name = "dequantize",
    .infer = infer_conversion,
    .decompose = decompose_dequantize,
};

const OpDef kQuantizeRows = kernel_op<NodeOp::QuantizeRows, infer_quantize_rows>("quantize_rows");

Quantized quantize(Value x, Value scale, Value zero_point) {
  scale = expand(scale, x.shape());
  zero_point = expand(zero_point, x.shape());
  return {x.graph().add(kQuantize, {x, scale, zero_point}), scale, zero_point};
}

Quantized quantize(Value x, const Affine& affine) {
  return quantize(x, full(x.graph(), DType::kF32, {}, affine.scale),
                  full(x.graph(), DType::kF32, {}, affine.zero_point));
}

Quantized quantize_rows(Value x, const ConstantPtr& factors) {
  Values inputs = {x};
  if (factors != nullptr) inputs.push_back(constant(x.graph(), factors));
  const Values results = x.graph().add({.op = &kQuantizeRows, .inputs = inputs});
  return {results[0], expand(results[1], x.shape()), expand(results[2], x.shape())};
}

// It is laid out channels last, as that is how convolutions leave it.
Quantized quantize_images(Value x) {
  const Value pixels = move_dim(x, 1, 3);
  const Values rows = x.graph().add(
      {&kQuantizeRows, {reshape(pixels, {x.size(0), product(part_of(x.shape(), 1, 4))})}});
  const auto for_each_image = [&](Value row) { return expand(along(row, 0, 4), x.shape()); };
  return {move_dim(reshape(rows[0], pixels.shape()), 3, 1), for_each_image(rows[1]),
          for_each_image(rows[2])};
}

Value dequantize(const Quantized& x) {
  const Shape& shape = x.values.shape();
  return x.values.graph().add(kDequantize,
                              {x.values, expand(x.scale, shape), expand(x.zero_point, shape)});
}

Value dequantize(Value values, const Affine& affine) {
  return dequantize({values, full(values.graph(), DType::kF32, {}, affine.scale),
                     full(values.graph(), DType::kF32, {}, affine.zero_point)});
}

Quantized dequantize_operands(Value x) {
  const Node* node = x.made_by(kDequantize);
  return node != nullptr ? Quantized{node->inputs[0], node->inputs[1], node->inputs[2]}
                         : Quantized();
}

std::optional<Affine> uniform_affine(const Node& node) {
  return uniform_affine(node.inputs[1], node.inputs[2]);
}

std::optional<Affine> uniform_affine(Value scales, Value zero_points) {
  const std::optional<float> scale = uniform_float(scales);
  const std::optional<float> zero_point = uniform_float(zero_points);
  if (!scale || !zero_point || !(*scale > 0)) return std::nullopt;
  return Affine{*scale, *zero_point};
}

bool is_dequantized_constant(Value x) { return is_known_within(x, false, kMaxRearrangements); }

bool is_selection(const Node& node) {
  return node.op->view != nullptr || node.is(kTake) ||
         (node.is(kPool) && node.inputs[0].rank() == 4 &&
          node.get<Combiner>("combiner") == Combiner::kMax);
}

}  // namespace rushlight
