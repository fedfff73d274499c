// Writes a planned program as a .rush file. The same program always gives the same bytes.
#pragma once

#include "compiler/lower/lowered.h"
#include "support/atomic_file.h"

namespace rushlight {

void write_rush_file(const LoweredProgram& program, AtomicFile& file);
/// Aligned to kAlignment. A large one lies in a nameless temporary file, so that a model need not
/// fit in the heap.
SharedBytes write_rush_bytes(const LoweredProgram& program);

}  // namespace rushlight
