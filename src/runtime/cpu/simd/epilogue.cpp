#include "runtime/cpu/simd/epilogue.h"

#include <cmath>
#include <utility>

#include "runtime/cpu/simd/term_loops.h"

RUSHLIGHT_BEGIN_ISA

Epilogue::Epilogue(const Call& call, std::span<const int64_t> sizes, int channel_dim,
                   ScratchLayout& layout)
    : terms_(call.expression), evaluator_(terms_, sizes, layout), channel_dim_(channel_dim) {
  tensors_[0] = call.outputs.data();
  for (const TensorView& input : call.epilogue_inputs()) tensors_[tensor_count_++] = &input;
  is_direct_ = terms_.empty() || match_direct_form();
}

// Peels the form off the expression, from the result inwards.
bool Epilogue::match_direct_form() {
  const Term* term = &terms_.back();
  const auto operand = [&](int i) { return &terms_[term->operands[i]]; };
  const auto bound = [&](int i) {
    return operand(i)->op == ScalarOp::kConstant ? static_cast<float>(operand(i)->immediate.real())
                                                 : NAN;
  };
  const auto is_sum = [](const Term* candidate) {
    return candidate->op == ScalarOp::kInput && candidate->immediate.integer() == 0;
  };

  Finish& finish = finish_;
  switch (term->op) {
    case ScalarOp::kRelu: finish = {nullptr, 0, Activation::kClamp, 0, INFINITY}; break;
    case ScalarOp::kClamp: finish = {nullptr, 0, Activation::kClamp, bound(1), bound(2)}; break;
    case ScalarOp::kMaximum: finish = {nullptr, 0, Activation::kClamp, bound(1), INFINITY}; break;
    case ScalarOp::kMinimum: finish = {nullptr, 0, Activation::kClamp, -INFINITY, bound(1)}; break;
    case ScalarOp::kHardswish: finish.activation = Activation::kHardswish; break;
    default:
      if (info_of(term->op).arity == 1 && term->op != ScalarOp::kCast) function_ = term;
  }
  if (std::isnan(finish.low) || std::isnan(finish.high)) return false;
  if (finish.activation != Activation::kNone || function_ != nullptr) term = operand(0);
  if (term->op != ScalarOp::kAdd) return is_sum(term);

  const Term* sum = operand(0);
  const Term* residual = operand(1);
  if (is_sum(residual)) std::swap(sum, residual);
  if (!is_sum(sum) || is_sum(residual) || residual->op != ScalarOp::kInput) return false;
  residual_ = residual->immediate.integer();
  return tensors_[residual_]->strides[channel_dim_] == 1;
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

Finish Epilogue::finish(const OutputBlock& block) const {
  if (!is_direct_) return {};
  Finish finish = finish_;
  if (residual_ != 0) {
    finish.residual = static_cast<const float*>(block.planes[residual_].data);
    finish.residual_stride = block.planes[residual_].row_stride;
  }
  return finish;
}

void Epilogue::complete(const OutputBlock& block, int64_t rows, int64_t columns,
                        std::byte* scratch) const {
  if (!is_direct_) return apply(block, rows, columns, scratch);
  if (function_ != nullptr)
    apply_in_place(function_->op, block.data(), block.stride(), rows, columns);
}

void Epilogue::apply(const OutputBlock& block, int64_t rows, int64_t columns,
                     std::byte* scratch) const {
  if (!terms_.empty()) evaluator_.run(block.planes, block.planes[0], rows, columns, scratch);
}

RUSHLIGHT_END_ISA
