// The discrete Fourier transform.
#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

extern const OpDef kFft;

/// The same along `dim`, as two tensors, with no scaling. `imaginary` may be null.
std::pair<Value, Value> fft(Value real, Value imaginary, int dim, const SymInt& bins);

}  // namespace rushlight
