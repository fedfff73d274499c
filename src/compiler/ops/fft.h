// The discrete Fourier transform.
#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

extern const OpDef kFft;
extern const OpDef kInverseRealFft;

// These work along `dim`, and do not scale.

/// The real and then the imaginary parts, along a new first dimension. `imaginary` may be null.
Value fft(Value real, Value imaginary, int dim, const SymInt& bins);
Value inverse_real_fft(Value real, Value imaginary, int dim, const SymInt& length);

/// Two tensors along a new last dimension. It is a view if they are the two parts of one `fft`.
Value interleaved(Value real, Value imaginary);

}  // namespace rushlight
