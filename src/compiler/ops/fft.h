// The discrete Fourier transform.
#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

/// real parts [R, N], optional imaginary parts [R, N] -> the real and then the imaginary parts of
/// the first bins [2, R, bins]. Attributes: bins.
extern const OpDef kFft;

/// The same along `dim`, as two tensors, with no scaling. `imaginary` may be null.
std::pair<Value, Value> fft(Value real, Value imaginary, int dim, const SymInt& bins);

}  // namespace rushlight
