#pragma once

#include "compiler/interchange/pte/write/assembler.h"

namespace rushlight::pte {

/// Appends a slot for each leaf of the call structure to the method's inputs and outputs, and sets
/// its pytree specifications. `inputs` and `results` are the slots of the graph's own.
void add_structure(std::string_view call_structure, const std::vector<int>& inputs,
                   const std::vector<int>& results, Assembler& out, AssembledMethod& method);

}  // namespace rushlight::pte
