// The epilogue of a matrix product or convolution. A residual sum and a cheap activation are
// applied in registers; anything else, to each block of the output while it is still cached.
#pragma once

#include <span>

#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/simd/evaluator.h"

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

/// One corner of a block: the output, then the epilogue's further inputs.
struct OutputBlock {
  Plane planes[kMaxExpressionInputs];

  float* data() const { return static_cast<float*>(planes[0].data); }
  int64_t stride() const { return planes[0].row_stride; }
};

class Epilogue {
 public:
  /// The output's channels, which are a block's columns, run along `channel_dim`.
  Epilogue(const Call& call, std::span<const int64_t> sizes, int channel_dim,
           ScratchLayout& layout);

  /// The output and the further inputs, in the order that Offsets have below.
  std::span<const TensorView* const> tensors() const { return {tensors_, tensor_count_}; }

  /// The block that starts `row` steps of `rows` and `channel` channels from `origin`.
  OutputBlock block(const Offsets& origin, const Loop& rows, int64_t row, int64_t channel) const;
  /// In an image, the block whose rows are the pixels from (`y`, `x`) rightwards.
  OutputBlock pixels(int64_t batch, int64_t y, int64_t x, int64_t channel) const;

  /// A kernel applies this to a block as it stores it, and then calls `complete`.
  Finish finish(const OutputBlock& block) const;
  void complete(const OutputBlock& block, int64_t rows, int64_t columns, std::byte* scratch) const;

  /// The whole epilogue, for a block that was stored with no Finish.
  void apply(const OutputBlock& block, int64_t rows, int64_t columns, std::byte* scratch) const;

  Status status() const { return evaluator_.status(); }

 private:
  bool match_direct_form();

  ExpressionView terms_;
  Evaluator evaluator_;
  const TensorView* tensors_[kMaxExpressionInputs];
  size_t tensor_count_ = 1;
  int channel_dim_;

  // The direct form: `function(finish(sum))`, any part of which may be missing.
  Finish finish_;
  int64_t residual_ = 0;
  const Term* function_ = nullptr;
  bool is_direct_;
};

RUSHLIGHT_END_ISA
