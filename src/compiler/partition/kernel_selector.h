// What lowering needs to know of a backend: which kernel runs a node, and what that kernel demands.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/ir/module.h"

namespace rushlight {

inline constexpr int kAnyStrides = -1;

struct KernelChoice {
  std::string_view name;
  /// For the leading inputs, the dimension that must have unit stride, or kAnyStrides.
  std::vector<int> unit_dims;
  /// The same for the first output.
  int output_unit_dim = kAnyStrides;
  /// For the leading inputs, their layouts. Only constants can be packed.
  std::vector<Layout> layouts;
  /// Whether cpu_kernel::kIndependentRows holds for it.
  bool has_independent_rows = false;

  Layout layout_of(size_t input) const {
    return input < layouts.size() ? layouts[input] : Layout::kStrided;
  }
};

struct KernelSelector {
  /// Of the kernels' library, in the file.
  std::string_view name;
  /// None if the node must fall back to its reference kernel.
  std::optional<KernelChoice> (*choose)(const Node& node);
  /// Whether a composite would fall back while its decomposition would not.
  bool (*prefers_decomposed)(const Node& node);
  /// Only for a device with memory of its own: why it has no kernel for a node, or empty.
  std::string (*why_unsupported)(const Node& node) = nullptr;
  /// What runs the nodes that the device does not.
  const KernelSelector* host = nullptr;
  /// Unless null, an optimization that needs all the methods at once.
  void (*optimize_module)(Module& module) = nullptr;

  bool is_device() const { return why_unsupported != nullptr; }
};

/// They run any node for which another selector has no kernel.
extern const KernelSelector kReferenceKernels;

}  // namespace rushlight
