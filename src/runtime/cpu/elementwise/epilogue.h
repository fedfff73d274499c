// The epilogue of a GEMM or convolution. A residual add and a cheap activation are applied in
// registers. Anything else is applied to each block of the output while it is still cached.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "runtime/cpu/elementwise/activation.h"
#include "runtime/cpu/elementwise/evaluator.h"
#include "runtime/cpu/loop_nest.h"

RUSHLIGHT_BEGIN_ISA

/// The part of an epilogue that post_ops.h applies to the accumulators before they are stored.
struct PostOps {
  const float* residual = nullptr;  ///< Added first, unless null. Its columns are adjacent.
  int64_t residual_stride = 0;
  Activation activation = Activation::kNone;
  float low = 0;  ///< A clamp's, or a leaky ReLU's one slope.
  float high = 0;
  const float* slopes = nullptr;  ///< Or a slope for each column.
};

/// A float layer's epilogue that needs no Evaluator: post-ops, a unary function, and then another
/// residual or a gate. Each part is optional.
struct EpiloguePattern {
  PostOps post_ops;      ///< Its `residual` is null.
  int64_t residual = 0;  ///< The residual's input number, or 0 for none.
  const Term* function = nullptr;
  int64_t slopes = 0;      ///< The input with a leaky ReLU's slopes, or 0 for none.
  int64_t last_input = 0;  ///< The input that is added or multiplied last, or 0 for none.
  ScalarOp last_op = ScalarOp::kAdd;
};

/// Whether `term` is an epilogue's input 0, which holds the accumulators.
inline bool is_sum(const Term* term) {
  return term->op == ScalarOp::kInput && term->immediate.integer() == 0;
}

/// Whether `apply_in_place` can finish an epilogue with `term`.
inline bool is_unary_function(const Term& term) {
  return info_of(term.op).arity == 1 && term.op != ScalarOp::kCast;
}

/// The top left corner of a block in the output, and in each of the epilogue's other inputs.
struct OutputBlock {
  Plane planes[kMaxExpressionInputs];

  float* data() const { return static_cast<float*>(planes[0].data); }
  int64_t stride() const { return planes[0].row_stride; }
};

class Epilogue {
 public:
  /// A block's columns are the layer's channels.
  Epilogue(const Op::Layer& op, ScratchLayout& layout);

  /// The output and the further inputs, in the order that Offsets have below.
  std::span<const TensorView* const> tensors() const { return {tensors_, tensor_count_}; }

  /// The block that starts `row` steps of `rows` and `channel` channels from `origin`.
  OutputBlock block(const Offsets& origin, const Loop& rows, int64_t row, int64_t channel) const;
  /// In an image, the block whose rows are the pixels from (`y`, `x`) rightwards, `spacing` apart.
  OutputBlock pixels(int64_t batch, int64_t y, int64_t x, int64_t channel,
                     int64_t spacing = 1) const;
  /// Whether such a block may go on from the end of one line to the start of the next.
  bool has_even_pixels() const {
    return std::ranges::all_of(tensors(), [&](const TensorView* tensor) {
      return tensor->strides[2] == tensors_[0]->sizes[3] * tensor->strides[3];
    });
  }
  /// Moves a block down.
  void advance(OutputBlock& block, int64_t rows) const;

  /// A kernel applies this to a block as it stores it, and then calls `complete`.
  PostOps post_ops(const OutputBlock& block) const;
  /// The stride along `dim` of the residual in those post-ops.
  int64_t residual_stride(int dim) const {
    return pattern_ ? tensors_[pattern_->residual]->strides[dim] : 0;
  }
  /// Whether `complete` has nothing to do.
  bool is_all_post_ops() const {
    return pattern_ && pattern_->function == nullptr && pattern_->last_input == 0;
  }
  void complete(const OutputBlock& block, int64_t rows, int64_t columns, Scratch& scratch) const;

  /// The whole epilogue, for a block that was stored with no PostOps.
  void apply(const OutputBlock& block, int64_t rows, int64_t columns, Scratch& scratch) const;
  /// The same, for float accumulators in a separate buffer.
  void apply(const Plane& sums, OutputBlock block, int64_t rows, int64_t columns,
             Scratch& scratch) const;

  /// Whether the channels of one of the further inputs are adjacent, and whether it also varies
  /// only with the channel.
  bool is_dense(int64_t input) const { return tensors_[input]->strides[channel_dim_] == 1; }
  bool is_per_channel(int64_t input) const;

 private:
  std::optional<EpiloguePattern> match_pattern() const;
  // The number of the input that `term` is, if its channels are adjacent, or else 0.
  int64_t dense_input(const Term& term) const;

  ExpressionView terms_;
  Evaluator evaluator_;
  const TensorView* tensors_[kMaxExpressionInputs];
  size_t tensor_count_ = 1;
  int channel_dim_;
  std::optional<EpiloguePattern> pattern_;
};

RUSHLIGHT_END_ISA
