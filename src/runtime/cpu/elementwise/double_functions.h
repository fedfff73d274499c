// The elementary functions of float64.
#pragma once

#include "runtime/cpu/elementwise/term_loops.h"

RUSHLIGHT_BEGIN_ISA

/// Applies any op on real operands. The exponentials, the natural logarithms, sin, cos, tanh,
/// sigmoid and silu have vector forms, which are within three units in the last place. The others
/// go to their reference, an element at a time.
bool apply_double_function(const Runs& runs);

RUSHLIGHT_END_ISA
