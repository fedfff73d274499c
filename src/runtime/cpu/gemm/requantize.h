// Turns an integer GEMM's accumulators into its output. It applies the zero point, scales, bias and
// epilogue in one pass over a block that is still in the first-level cache.
#pragma once

#include "runtime/cpu/elementwise/epilogue.h"

RUSHLIGHT_BEGIN_ISA

enum class AccKind : uint8_t {
  kIntegers,
  kWholeFloats,   ///< Exact, as is the zero point times each weight sum.
  kScaledFloats,  ///< Each group's sum times its scale.
};

/// Accumulators of x times the weight, not yet corrected for x's zero point.
struct AccBlock {
  void* data;  ///< It may be overwritten, up to a panel's width past the end.
  int64_t stride;
  AccKind kind;
  int64_t rows;
  int64_t channel;  ///< That of the first column.
  int64_t columns;

  /// x's scale and zero point for each row, or else for all of them.
  const float* x_scales;
  const float* x_zeros;
  bool varies_by_row = false;
  float x_bias = 0;  ///< What was added to each x.
};

class Requantizer {
 public:
  Requantizer(const Op::Layer& op, ScratchLayout& layout);

  const Epilogue& epilogue() const { return epilogue_; }
  void write(const AccBlock& sums, const OutputBlock& out, Scratch& scratch) const;

 private:
  const Op::Layer& op_;
  Epilogue epilogue_;
  EpiloguePattern pattern_;  // Empty, if the Evaluator has to follow.
  // The bounds of an int8 result, before its zero point is added.
  float min_level_;
  float max_level_;
};

RUSHLIGHT_END_ISA
