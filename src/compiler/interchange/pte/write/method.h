// Translates a legalized method into ExecuTorch's instructions.
#pragma once

#include <functional>

#include "compiler/interchange/pte/write/assembler.h"
#include "compiler/ir/module.h"

namespace rushlight::pte {

/// Turns a legalized method into instructions. Its constants and states go to `contents`.
AssembledMethod assemble(const Method& method, const std::vector<State>& states,
                         Contents& contents);

/// Returns a value's slot, and first emits its computation if that was deferred.
using SlotOf = std::function<int(Value x)>;

/// Emits the portable kernel for a node, and returns its result's slot. Throws Error if none
/// exists.
int call_kernel(const Node& node, const SlotOf& slot_of, Assembler& out);

/// Appends a slot for each leaf of the call structure to the method's inputs and outputs, and sets
/// its pytree specifications. `inputs` and `results` are the slots of the graph's own.
void add_structure(std::string_view call_structure, const std::vector<int>& inputs,
                   const std::vector<int>& results, Assembler& out, AssembledMethod& method);

}  // namespace rushlight::pte
