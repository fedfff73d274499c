#include "runtime/cpu/elementwise/epilogue.h"

#include <cmath>
#include <utility>

#include "format/quantization.h"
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
  pattern_ = terms_.empty() ? EpiloguePattern() : match_pattern(!op.is_integer);
}

int64_t Epilogue::dense_input(const Term& term) const {
  const int64_t input = term.op == ScalarOp::kInput ? term.immediate.integer() : 0;
  return tensors_[input]->strides[channel_dim_] == 1 ? input : 0;
}

int64_t Epilogue::channel_input(const Term& term) const {
  const int64_t input = dense_input(term);
  const TensorView& values = *tensors_[input];
  for (int dim = 0; dim < values.rank; ++dim) {
    if (dim != channel_dim_ && values.sizes[dim] > 1 && values.strides[dim] != 0) return 0;
  }
  return input;
}

// The slope, if `term` is `where(0 < x, x, x * slope)`, and that varies only with the channel.
const Term* Epilogue::leaky_slope(const Term& term) const {
  if (term.op != ScalarOp::kWhere) return nullptr;
  const uint8_t x = term.operands[1];
  const Term& test = terms_[term.operands[0]];
  const Term& zero = terms_[test.operands[0]];
  const Term& product = terms_[term.operands[2]];
  const Term& slope = terms_[product.operands[1]];
  const bool is_leaky = test.op == ScalarOp::kLt && test.operands[1] == x &&
                        zero.op == ScalarOp::kConstant && zero.immediate.real() == 0 &&
                        product.op == ScalarOp::kMul && product.operands[0] == x;
  if (!is_leaky || slope.op == ScalarOp::kConstant) return is_leaky ? &slope : nullptr;
  return channel_input(slope) != 0 ? &slope : nullptr;
}

// Matches the expression from its result back to its inputs.
std::optional<EpiloguePattern> Epilogue::match_pattern(bool is_float_layer) const {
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
  if (pattern.to_int8 && term->op == ScalarOp::kMul) {
    pattern.factors = channel_input(*operand(1));
    if (pattern.factors == 0) return std::nullopt;
    term = operand(0);
  }
  const bool ends_in_residual =
      term->op == ScalarOp::kAdd && !is_sum(operand(0)) && !is_sum(operand(1));
  if (is_float_layer && (ends_in_residual || term->op == ScalarOp::kMul)) {
    pattern.last_op = term->op;
    const int other = dense_input(*operand(1)) != 0 ? 1 : 0;
    pattern.last_input = dense_input(*operand(other));
    if (pattern.last_input == 0) return std::nullopt;
    term = operand(1 - other);
  }
  const Term* slope = is_float_layer ? leaky_slope(*term) : nullptr;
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
  if (slope != nullptr) {
    pattern.slopes = dense_input(*slope);
    const double only = pattern.slopes == 0 ? slope->immediate.real() : 0;
    post_ops = {nullptr, 0, Activation::kLeaky, static_cast<float>(only)};
    term = operand(1);
  }
  if (is_sum(term)) return pattern;
  if (term->op != ScalarOp::kAdd || is_sum(operand(0)) == is_sum(operand(1))) return std::nullopt;

  term = operand(is_sum(operand(0)) ? 1 : 0);
  pattern.from_int8 = peel_conversion(ScalarOp::kDequantize);
  pattern.residual = dense_input(*term);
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

PostOps Epilogue::post_ops(const OutputBlock& block) const {
  if (!suits_floats()) return {};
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
  if (!suits_floats()) return apply(block, rows, columns, scratch);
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
