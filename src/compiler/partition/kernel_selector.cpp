#include "compiler/partition/kernel_selector.h"

#include "compiler/ir/op_def.h"

namespace rushlight {

const KernelSelector kReferenceKernels = {
    .name = "reference",
    .choose = [](const Node& node) { return std::optional(KernelChoice{node.op->name}); },
    .prefers_decomposed = [](const Node&) { return false; },
};

}  // namespace rushlight
