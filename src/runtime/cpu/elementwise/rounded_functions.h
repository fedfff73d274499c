// The float32 ops whose result is the reference's to the last bit: computed in double, and rounded
// once.
#pragma once

#include "runtime/cpu/elementwise/term_loops.h"

RUSHLIGHT_BEGIN_ISA

/// Applies any op of one or two operands. Those with a vector form here are the logarithms, the
/// powers, the trigonometric and hyperbolic functions, erfc and the divisions with a remainder.
bool apply_rounded(const Runs& runs);

/// A quicker loop for 2 to the power of its one operand, or null if this instruction set has none.
TermLoop powers_of_two();

RUSHLIGHT_END_ISA
