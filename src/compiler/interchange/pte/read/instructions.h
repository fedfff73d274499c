#pragma once

#include "compiler/interchange/pte/read/slots.h"

namespace rushlight::pte {

/// Adds a method's calls to the graph of `slots`. Its jumps become `cond` and `scan` again.
void read_instructions(const Container& container, const pte_schema::Method& method, Slots& slots);

}  // namespace rushlight::pte
