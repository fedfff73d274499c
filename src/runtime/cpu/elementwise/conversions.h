// The loops that change the type of a run's elements.
#pragma once

#include "runtime/cpu/elementwise/term_loops.h"

RUSHLIGHT_BEGIN_ISA

/// From a tensor's elements to a run, and back. Null if they are the same. The second rounds or
/// wraps.
TermLoop widening_of(DType dtype);
TermLoop narrowing_of(DType dtype);

/// Whether a cast leaves a run as it is.
bool keeps_run(DType from, DType to);
/// Whether the `narrowing_of(to)` a run of `from` does all that a cast would.
bool is_done_by_narrowing(DType from, DType to);

/// The cast between two runs other than of int8. The result is not yet narrowed to `to`, unless
/// that is bool.
TermLoop conversion(DType from, DType to);

/// From the elements of a uint8 tensor, such as an image, straight to float32.
TermLoop widening_of_bytes_to_floats();

RUSHLIGHT_END_ISA
