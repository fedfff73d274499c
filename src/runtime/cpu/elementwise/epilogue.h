// The epilogue of a matrix product or convolution. A residual sum and a cheap activation are
// applied in registers; anything else, to each block of the output while it is still cached.
#pragma once

#include <optional>
#include <span>

#include "runtime/cpu/elementwise/evaluator.h"
#include "runtime/cpu/loop_nest.h"

RUSHLIGHT_BEGIN_ISA

enum class Activation : uint8_t { kNone, kClamp, kHardswish };

/// What a kernel does to its sums before it stores them: see finish.h.
struct Finish {
  const float* residual = nullptr;  ///< Added first, unless null. Its columns are adjacent.
  int64_t residual_stride = 0;
  Activation activation = Activation::kNone;
  float low = 0;
  float high = 0;
};

/// The constant operands of a `quantize` or a `dequantize`.
struct Conversion {
  float factor = 1;
  float zero_point = 0;
};

/// An epilogue that needs no Evaluator: `finish(sum)` and then a function or a `quantize`, any part
/// of which may be missing.
struct DirectForm {
  Finish finish;                        ///< With no residual yet...
  int64_t residual = 0;                 ///< ...because that is this input, unless it is 0.
  std::optional<Conversion> from_int8;  ///< Of the residual.
  const Term* function = nullptr;
  std::optional<Conversion> to_int8;
};

/// One corner of a block: the output, then the epilogue's further inputs.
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
  /// In an image, the block whose rows are the pixels from (`y`, `x`) rightwards.
  OutputBlock pixels(int64_t batch, int64_t y, int64_t x, int64_t channel) const;

  /// A kernel applies this to a block as it stores it, and then calls `complete`.
  Finish finish(const OutputBlock& block) const;
  void complete(const OutputBlock& block, int64_t rows, int64_t columns, Scratch& scratch) const;

  /// The whole epilogue, for a block that was stored with no Finish.
  void apply(const OutputBlock& block, int64_t rows, int64_t columns, Scratch& scratch) const;
  /// The same, for float sums that lie elsewhere.
  void apply(const Plane& sums, OutputBlock block, int64_t rows, int64_t columns,
             Scratch& scratch) const;

  const std::optional<DirectForm>& direct_form() const { return form_; }

 private:
  std::optional<DirectForm> match_direct_form() const;
  // Whether the epilogue has a direct form with no int8 in it.
  bool suits_floats() const { return form_ && !form_->from_int8 && !form_->to_int8; }

  ExpressionView terms_;
  Evaluator evaluator_;
  const TensorView* tensors_[kMaxExpressionInputs];
  size_t tensor_count_ = 1;
  int channel_dim_;
  std::optional<DirectForm> form_;
};

RUSHLIGHT_END_ISA
