// How `verify` judges a result against the right one. docs/cli.md states the rules.
#pragma once

#include "compiler/ir/graph.h"
#include "rushlight/verify.h"

namespace rushlight {

/// Acceptable if each element is right up to rounding.
Verification::Difference compare(const SharedTensor& found, const SharedTensor& expected);

/// What float32 may lose of values as large as these.
double rounding_of(const SharedTensor& tensor);

/// Whether a value's elements are choices, such as classes, indices and flags, so that one is right
/// or wrong. Others are magnitudes, such as floats and the pixels that are rounded from them.
bool holds_labels(Value x);

/// A result of a quantized program, beside the same from the reference kernels and the exact one.
struct QuantizedResult {
  const SharedTensor& found;
  const SharedTensor& rounded;
  const SharedTensor& expected;
  bool holds_labels = false;
  /// Then `expected` is quantized too.
  bool arrived_quantized = false;
};

/// Whether it is of use, and not much worse than the scheme makes it.
bool is_acceptable(const QuantizedResult& result);

}  // namespace rushlight
