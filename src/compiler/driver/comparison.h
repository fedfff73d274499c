// How `verify` judges a result against the right one. docs/cli.md states the rules.
#pragma once

#include "compiler/ir/graph.h"
#include "rushlight/verify.h"

namespace rushlight {

/// The result is acceptable if each element matches within its dtype's tolerance.
Verification::Difference compare(const SharedTensor& found, const SharedTensor& expected);

/// The absolute error that float32 rounding may cause in values as large as this tensor's.
double rounding_of(const SharedTensor& tensor);

/// Whether the elements are categorical, such as classes, indices and flags, and so must match
/// exactly. Other values are magnitudes, such as floats and the pixels that are rounded from them.
bool holds_labels(Value x);

/// An output of a quantized program: from the backend under test (`found`), from the reference
/// kernels (`rounded`), and without quantization (`expected`).
struct QuantizedResult {
  const SharedTensor& found;
  const SharedTensor& rounded;
  const SharedTensor& expected;
  bool holds_labels = false;
  /// Whether the model was exported already quantized, in which case `expected` is quantized too.
  bool arrived_quantized = false;
};

/// Whether the output is usable, and has not much more error than the scheme itself causes.
bool is_acceptable(const QuantizedResult& result);

}  // namespace rushlight
