// PyTorch's rule for the dtypes in an elementwise op.
#pragma once

#include "compiler/import/aten/call.h"

namespace rushlight::aten {

/// The operands of a call, ready to compute with. PyTorch converts them to their common dtype,
/// computes half-width floats in float32, and rounds once. An in-place op's result is converted
/// again, to its first argument's dtype.
class Pointwise {
 public:
  explicit Pointwise(const Call& call);

  /// A number that is "self" or "other" is an operand like any other. The rest are settings, such
  /// as a slope, and are not rounded to half width.
  Value operator[](std::string_view name) const;
  /// "other" in a product or a quotient, which is not rounded either if it is a single number.
  Value factor() const;
  bool has_single_factor() const;
  Value self() const { return widened(cast(call_.self(), common_)); }
  Value finish(Value result) const { return cast(result, call_.result_dtype()); }
  /// Whether the argument is written as this very number.
  bool is_literal(std::string_view name, double value) const;
  const Call* operator->() const { return &call_; }

 private:
  const Call& call_;
  DType common_;
};

// Translations, from a formula or from one scalar op on "self" or on "self" and "other".
std::function<Outputs(Call&)> pointwise(Value (*formula)(const Pointwise&));
std::function<Outputs(Call&)> unary(ScalarOp op);
std::function<Outputs(Call&)> binary(ScalarOp op);

}  // namespace rushlight::aten
