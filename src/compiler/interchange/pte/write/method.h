// Translates a legalized method into ExecuTorch's instructions.
#pragma once

#include <functional>

#include "compiler/interchange/pte/write/assembler.h"
#include "compiler/ir/module.h"

namespace rushlight::pte {

/// Turns a legalized method into instructions. Its constants and states go to `contents`.
AssembledMethod assemble(const Method& method, const std::vector<State>& states,
                         Contents& contents);

/// Gives a value's slot, and computes it first if that has been put off.
using SlotOf = std::function<int(Value x)>;

/// Gives the slot of the node's one result. Throws Error if ExecuTorch has no kernel for it.
int call_kernel(const Node& node, const SlotOf& slot_of, Assembler& out);

/// Appends a slot for each leaf of the call structure to the method's inputs and outputs, and sets
/// its pytree specifications. `inputs` and `results` are the slots of the graph's own.
void add_structure(std::string_view call_structure, const std::vector<int>& inputs,
                   const std::vector<int>& results, Assembler& out, AssembledMethod& method);

}  // namespace rushlight::pte
