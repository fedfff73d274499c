// SiLU or GELU between an integer layer and a `quantize`, in int16s, of which a vector has twice as
// many as floats. Each is within a level of the reference, and the same on every instruction set.
#pragma once

#include <optional>

#include "runtime/cpu/elementwise/post_op_chain.h"
#include "runtime/cpu/gemm/integer_tiles.h"

RUSHLIGHT_BEGIN_ISA

/// What the lanes of one vector of int16s need. Each column has a unit of its own.
struct FixedPointLanes {
  Shorts reach;      ///< Beyond this size of input, the activation is a ReLU.
  Shorts stretch;    ///< What takes `reach` to 1, in Q15.
  Shorts to_levels;  ///< In Q15.
};

/// For a strip's rows, laid end to end in whole vectors, until they and the int8s' vectors repeat.
struct FixedPointStrip {
  FixedPointLanes lanes[6];
};

class FixedPointActivation {
 public:
  /// If that is all of the epilogue, save for a factor for each channel, and if int16s are precise
  /// enough for its steps. No sum may be larger than `bound`.
  static std::optional<FixedPointActivation> match(ExpressionView terms, const ChainPlanes& planes,
                                                   std::span<const TensorView* const> tensors,
                                                   int64_t channels, float bound);

  /// Also multiplies a strip's `factors` and `bias`, so that they give what `apply` takes.
  void prepare(FixedPointStrip& strip, int64_t channel, int64_t columns, float* factors,
               float* bias) const;
  /// `values` has rows of whole vectors, and room for 12 vectors after them. It is overwritten.
  void apply(const FixedPointStrip& strip, float* values, int64_t rows, int64_t columns,
             const Plane& out) const;

  struct Fit;

 private:
  const Fit* fit_ = nullptr;
  QuantParams to_int8_;
  const float* channel_factors_ = nullptr;
};

RUSHLIGHT_END_ISA
