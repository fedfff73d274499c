#include "runtime/cpu/elementwise/epilogue.h"

#include <utility>

#include "runtime/cpu/elementwise/term_loops.h"
#include "runtime/cpu/simd/vector.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Adds `other` to the block, or multiplies by it.
void combine(ScalarOp op, const OutputBlock& block, Plane other, int64_t rows, int64_t columns) {
  float* const out = block.data();
  const int64_t stride = block.stride();
  if (stride == columns && other.row_stride == columns) columns *= std::exchange(rows, 1);
  // A masked load waits for a masked store that its whole vector overlaps, so neighbouring rows
  // that end in one are not taken in turn.
  const int64_t passes = columns % kLanes == 0 ? 1 : 4;
  for (int64_t pass = 0; pass < passes; ++pass)
    for (int64_t row = pass; row < rows; row += passes) {
      float* x = out + row * stride;
      const float* y = static_cast<const float*>(other.data) + row * other.row_stride;
      for_each_vector(columns, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
        const Vec a = lanes.read(x + i), b = lanes.read(y + i);
        lanes.write(op == ScalarOp::kAdd ? a + b : a * b, x + i);
      });
    }
}

}  // namespace

Epilogue::Epilogue(const Op::Layer& op, ScratchLayout& layout)
    : terms_(op.epilogue.terms), evaluator_(op.epilogue, layout), channel_dim_(op.channel_dim()) {
  tensors_[0] = &op.out;
  for (const TensorView& input : op.epilogue.inputs) tensors_[tensor_count_++] = &input;
  if (!op.is_integer) pattern_ = terms_.empty() ? EpiloguePattern() : match_pattern();
}

int64_t Epilogue::dense_input(const Term& term) const {
  const int64_t input = term.op == ScalarOp::kInput ? term.immediate.integer() : 0;
  return is_dense(input) ? input : 0;
}

bool Epilogue::is_per_channel(int64_t input) const {
  const TensorView& values = *tensors_[input];
  for (int dim = 0; dim < values.rank; ++dim) {
    if (dim != channel_dim_ && values.sizes[dim] > 1 && values.strides[dim] != 0) return false;
  }
  return is_dense(input);
}

// Matches the expression from its result back to its inputs.
std::optional<EpiloguePattern> Epilogue::match_pattern() const {
  const Term* term = &terms_.back();
  const auto operand = [&](int i) { return &terms_[term->operands[i]]; };

  EpiloguePattern pattern;
  const bool ends_in_residual =
      term->op == ScalarOp::kAdd && !is_sum(operand(0)) && !is_sum(operand(1));
  if (ends_in_residual || term->op == ScalarOp::kMul) {
    pattern.last_op = term->op;
    const int other = dense_input(*operand(1)) != 0 ? 1 : 0;
    pattern.last_input = dense_input(*operand(other));
    if (pattern.last_input == 0) return std::nullopt;
    term = operand(1 - other);
  }
  const auto [activation, x, low, high, slopes] = match_activation(terms_, *term);
  if (activation != Activation::kNone) {
    pattern.post_ops = {nullptr, 0, activation, low, high};
    pattern.slopes = slopes != nullptr ? dense_input(*slopes) : 0;
    if (slopes != nullptr && (pattern.slopes == 0 || !is_per_channel(pattern.slopes)))
      return std::nullopt;
    term = x;
  } else if (is_unary_function(*term)) {
    pattern.function = std::exchange(term, operand(0));
  }
  if (is_sum(term)) return pattern;
  if (term->op != ScalarOp::kAdd || is_sum(operand(0)) == is_sum(operand(1))) return std::nullopt;
  pattern.residual = dense_input(*operand(is_sum(operand(0)) ? 1 : 0));
  return pattern.residual != 0 ? std::optional(pattern) : std::nullopt;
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

OutputBlock Epilogue::pixels(int64_t batch, int64_t y, int64_t x, int64_t channel,
                             int64_t spacing) const {
  OutputBlock block;
  for (size_t i = 0; i < tensor_count_; ++i) {
    const auto& strides = tensors_[i]->strides;
    const int64_t offset =
        batch * strides[0] + channel * strides[1] + y * strides[2] + x * strides[3];
    block.planes[i] = plane_of(*tensors_[i], offset, strides[3] * spacing, strides[1]);
  }
  return block;
}

void Epilogue::advance(OutputBlock& block, int64_t rows) const {
  for (size_t i = 0; i < tensor_count_; ++i) {
    Plane& plane = block.planes[i];
    plane.data =
        static_cast<std::byte*>(plane.data) + rows * plane.row_stride * size_of(tensors_[i]->dtype);
  }
}

PostOps Epilogue::post_ops(const OutputBlock& block) const {
  if (!pattern_) return {};
  PostOps post_ops = pattern_->post_ops;
  if (pattern_->slopes != 0)
    post_ops.slopes = static_cast<const float*>(block.planes[pattern_->slopes].data);
  if (pattern_->residual != 0) {
    post_ops.residual = static_cast<const float*>(block.planes[pattern_->residual].data);
    post_ops.residual_stride = block.planes[pattern_->residual].row_stride;
  }
  return post_ops;
}

void Epilogue::complete(const OutputBlock& block, int64_t rows, int64_t columns,
                        Scratch& scratch) const {
  if (!pattern_) return apply(block, rows, columns, scratch);
  if (pattern_->function != nullptr) {
    apply_in_place(pattern_->function->op, block.data(), block.stride(), rows, columns);
  }
  if (pattern_->last_input != 0)
    combine(pattern_->last_op, block, block.planes[pattern_->last_input], rows, columns);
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
