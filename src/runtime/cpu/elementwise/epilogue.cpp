#include "runtime/cpu/elementwise/epilogue.h"

#include <cmath>
#include <utility>

#include "format/quantization.h"
#include "runtime/cpu/elementwise/term_loops.h"

RUSHLIGHT_BEGIN_ISA

Epilogue::Epilogue(const Op::Layer& op, ScratchLayout& layout)
    : terms_(op.epilogue.terms), evaluator_(op.epilogue, layout), channel_dim_(op.channel_dim()) {
  tensors_[0] = &op.out;
  for (const TensorView& input : op.epilogue.inputs) tensors_[tensor_count_++] = &input;
  pattern_ = terms_.empty() ? EpiloguePattern() : match_pattern();
}

// Matches the expression from its result back to its inputs.
std::optional<EpiloguePattern> Epilogue::match_pattern() const {
  const Term* term = &terms_.back();
  const auto operand = [&](int i) { return &terms_[term->operands[i]]; };
  const auto constant = [&](int i) {
    return operand(i)->op == ScalarOp::kConstant ? static_cast<float>(operand(i)->immediate.real())
                                                 : NAN;
  };
  const auto peel_conversion = [&](ScalarOp op) -> std::optional<QuantParams> {
    if (term->op != op) return std::nullopt;
    const QuantParams conversion = {constant(1), constant(2)};
    const bool is_sound = std::isfinite(conversion.factor) && conversion.factor > 0 &&
                          quantized(0, 1, conversion.zero_point) == conversion.zero_point;
    if (!is_sound) return std::nullopt;
    term = operand(0);
    return conversion;
  };
  const auto is_sum = [](const Term* candidate) {
    return candidate->op == ScalarOp::kInput && candidate->immediate.integer() == 0;
  };

  EpiloguePattern pattern = {.to_int8 = peel_conversion(ScalarOp::kQuantize)};
  PostOps& post_ops = pattern.post_ops;
  const auto clamp_to = [&](float low, float high) {
    post_ops = {nullptr, 0, Activation::kClamp, low, high};
  };
  switch (term->op) {
    case ScalarOp::kRelu: clamp_to(0, INFINITY); break;
    case ScalarOp::kClamp: clamp_to(constant(1), constant(2)); break;
    case ScalarOp::kMaximum: clamp_to(constant(1), INFINITY); break;
    case ScalarOp::kMinimum: clamp_to(-INFINITY, constant(1)); break;
    case ScalarOp::kHardswish: post_ops.activation = Activation::kHardswish; break;
    default:
      if (info_of(term->op).arity == 1 && term->op != ScalarOp::kCast && !pattern.to_int8)
        pattern.function = term;
  }
  if (std::isnan(post_ops.low) || std::isnan(post_ops.high)) return std::nullopt;
  if (post_ops.activation != Activation::kNone || pattern.function != nullptr) term = operand(0);
  if (is_sum(term)) return pattern;
  if (term->op != ScalarOp::kAdd || is_sum(operand(0)) == is_sum(operand(1))) return std::nullopt;

  term = operand(is_sum(operand(0)) ? 1 : 0);
  pattern.from_int8 = peel_conversion(ScalarOp::kDequantize);
  if (term->op != ScalarOp::kInput) return std::nullopt;
  pattern.residual = term->immediate.integer();
  if (tensors_[pattern.residual]->strides[channel_dim_] != 1) return std::nullopt;
  return pattern;
}

OutputBlock Epilogue::block(const Offsets& origin, const Loop& rows, int64_t row,
                            int64_t channel) const {
  OutputBlock block;
  for (size_t i = 0; i < tensor_count_; ++i) {
    const int64_t across = tensors_[i]->strides[channel_dim_];
    block.planes[i] = plane_of(*tensors_[i], origin[i] + row * rows.strides[i] + channel * across,
                               rows.strides[i], across);
  }
  return block;
}

OutputBlock Epilogue::pixels(int64_t batch, int64_t y, int64_t x, int64_t channel) const {
  OutputBlock block;
  for (size_t i = 0; i < tensor_count_; ++i) {
    const auto& strides = tensors_[i]->strides;
    const int64_t offset =
        batch * strides[0] + channel * strides[1] + y * strides[2] + x * strides[3];
    block.planes[i] = plane_of(*tensors_[i], offset, strides[3], strides[1]);
  }
  return block;
}

PostOps Epilogue::post_ops(const OutputBlock& block) const {
  if (!suits_floats()) return {};
  PostOps post_ops = pattern_->post_ops;
  if (pattern_->residual != 0) {
    post_ops.residual = static_cast<const float*>(block.planes[pattern_->residual].data);
    post_ops.residual_stride = block.planes[pattern_->residual].row_stride;
  }
  return post_ops;
}

void Epilogue::complete(const OutputBlock& block, int64_t rows, int64_t columns,
                        Scratch& scratch) const {
  if (!suits_floats()) return apply(block, rows, columns, scratch);
  if (pattern_->function != nullptr) {
    apply_in_place(pattern_->function->op, block.data(), block.stride(), rows, columns);
  }
}

void Epilogue::apply(const OutputBlock& block, int64_t rows, int64_t columns,
                     Scratch& scratch) const {
  if (!terms_.empty()) evaluator_.run(block.planes, block.planes[0], rows, columns, scratch);
}

void Epilogue::apply(const Plane& sums, OutputBlock block, int64_t rows, int64_t columns,
                     Scratch& scratch) const {
  const Plane out = std::exchange(block.planes[0], sums);
  evaluator_.run(block.planes, out, rows, columns, scratch);
}

RUSHLIGHT_END_ISA
