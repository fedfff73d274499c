// Where the rows of a float layer's GEMM come from.
#pragma once

#include <cstdint>

#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/simd/target.h"

RUSHLIGHT_BEGIN_ISA

/// The LHS. It has a row for each position of the output, in row-major order.
class LhsSource {
 public:
  /// A row is `segments` runs of `length` elements, such as the pixels under a window. The runs of
  /// a convolution's group g start `g * length` elements further on.
  int64_t segments = 1;
  int64_t length = 0;

  int64_t depth() const { return segments * length; }

  /// How many elements `locate` needs in its buffer for this many rows.
  virtual int64_t buffer_size(int64_t /*rows*/) const { return 0; }

  /// Points `table[s * count + r]` at run s of row `first + r`.
  virtual void locate(int64_t first, int64_t count, const float** table, float* buffer) const = 0;

 protected:
  ~LhsSource() = default;
};

class TensorRows final : public LhsSource {
 public:
  explicit TensorRows(const TensorView& x) : data_(x.as<float>()), rows_({&x}) {
    rows_.add_leading(x.rank - 1);
    length = x.sizes[x.rank - 1];
  }

  void locate(int64_t first, int64_t count, const float** table, float* /*buffer*/) const override {
    rows_.for_each({first, first + count}, [&](const Offsets& at) { *table++ = data_ + at[0]; });
  }

 private:
  const float* data_;
  LoopNest rows_;
};

/// The step that multiplies these rows by the layer's weight.
Step& plan_gemm(const Op::Layer& op, const LhsSource& source, Planner& planner);

RUSHLIGHT_END_ISA
