// Arithmetic on ranges. Every result contains all the values that the operation can give.
#pragma once

#include "compiler/ir/sym_int.h"

namespace rushlight {

Range operator+(const Range& a, const Range& b);
Range operator*(const Range& a, const Range& b);
/// For any kind but kSymbol.
Range combine(Atom::Kind kind, const Range& a, const Range& b);

}  // namespace rushlight
