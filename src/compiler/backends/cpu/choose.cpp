// Picks a node's row of format/cpu_kernels.inc.
#include "compiler/backends/cpu/choose.h"

#include <algorithm>

#include "compiler/backends/cpu/exact_halves.h"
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
  for (const Layout layout :
       {Layout::kScaledNibblePanels, Layout::kNibblePanels, Layout::kDotPanels, Layout::kPanels}) {
    if (!demand.layouts.lists(layout) || !suits(layout, input.dtype())) continue;
    const ConstantPtr known = constant_of(input);
    if (known != nullptr && (!has_nibbles(layout) || layout == densest_layout(*known)))
      return layout;
  }
  return Layout::kStrided;
}

// Tells `accepted` of the row and the call.
std::optional<KernelChoice> choose_and(const Node& node, const auto& accepted) {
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
    if (!row.accepts(call.record())) continue;
    choice.has_independent_rows =
        row.has_independent_rows != nullptr && row.has_independent_rows(call.record());
    accepted(row, call);
    return choice;
  }
  return std::nullopt;
}

std::optional<KernelChoice> choose(const Node& node) {
  return choose_and(node, [](const auto&...) {});
}

}  // namespace

double cpu_cycles(const Node& node) {
  // A file is for every CPU, so this is the middle one of their vectors' widths.
  constexpr int64_t kLanes = 8;
  const auto is_empty = [](Value x) { return product(x.shape()).example() <= 0; };
  if (std::ranges::any_of(node.inputs, is_empty) || std::ranges::any_of(node.outputs, is_empty))
    return 0;
  double cycles = 0;
  choose_and(node, [&](const cpu_kernel::Row& row, ExampleCall& call) {
    for (TensorView& input : call.inputs) {  // The estimates go by the size of a packed weight.
      if (input.layout != Layout::kStrided)
        input = panel_view(nullptr, input.dtype, input.shape(), input.layout);
    }
    cycles = static_cast<double>(row.cycles(call.record(), kLanes));
  });
  return cycles;
}

constinit const KernelSelector kCpuKernels = {
    .name = "cpu",
    .choose = choose,
    .prefers_decomposed = [](const Node& node) { return !node.is(kMapReduce) && !choose(node); },
    .optimize_module = halve_exact_weights,
};

}  // namespace rushlight
