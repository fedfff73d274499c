// Picks a node's row of format/cpu_kernels.inc.
#include "compiler/backends/cpu/choose.h"

#include "compiler/ir/nibbles.h"
#include "compiler/ops/reductions.h"
#include "compiler/ops/views.h"
#include "compiler/partition/example_call.h"
#include "format/cpu_kernels.h"
#include "format/panels.h"

namespace rushlight {
namespace {

// The densest of the layouts that a kernel lists. Only a constant can be packed.
Layout layout_for(Value input, const cpu_kernel::Demand& demand) {
  for (const Layout layout : {Layout::kNibblePanels, Layout::kDotPanels, Layout::kPanels}) {
    if (!demand.layouts.lists(layout) || !suits(layout, input.dtype())) continue;
    const ConstantPtr known = constant_of(input);
    if (known != nullptr && (layout != Layout::kNibblePanels || holds_nibbles(*known)))
      return layout;
  }
  return Layout::kStrided;
}

std::optional<KernelChoice> choose(const Node& node) {
  for (const cpu_kernel::Row& row : cpu_kernel::rows()) {
    if (row.op != node.op->name) continue;
    ExampleCall call(node, [](const SymInt& size) { return size.example(); });
    KernelChoice choice = {row.name, std::vector(call.skipped_inputs, kAnyStrides),
                           row.output.unit_dim(call.outputs.front().rank),
                           std::vector(call.skipped_inputs, Layout::kStrided)};
    for (size_t i = 0; i < std::min(row.inputs.size(), call.inputs.size()); ++i) {
      call.inputs[i].layout = layout_for(node.inputs[call.skipped_inputs + i], row.inputs[i]);
      choice.layouts.push_back(call.inputs[i].layout);
      choice.unit_dims.push_back(row.inputs[i].unit_dim(call.inputs[i].rank));
    }
    if (row.accepts(call.record())) return choice;
  }
  return std::nullopt;
}

}  // namespace

constinit const KernelSelector kCpuKernels = {
    .name = "cpu",
    .choose = choose,
    .prefers_decomposed = [](const Node& node) { return !node.is(kMapReduce) && !choose(node); },
};

}  // namespace rushlight
