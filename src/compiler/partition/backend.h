// What lowering needs to know of a backend: which kernel runs a node, and what that kernel demands.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/ir/graph.h"

namespace rushlight {

namespace gpu {
struct Language;
}

inline constexpr int kAnyStrides = -1;

struct KernelChoice {
  std::string_view name;
  /// For the leading inputs, the dimension that must have unit stride, or kAnyStrides.
  std::vector<int> unit_dims;
  /// The same for the first output.
  int output_unit_dim = kAnyStrides;
  /// For the leading inputs, their layouts. Only constants can be packed.
  std::vector<Layout> layouts;

  Layout layout_of(size_t input) const {
    return input < layouts.size() ? layouts[input] : Layout::kStrided;
  }
};

struct Backend {
  std::string_view name;
  /// None if the node must fall back to its reference kernel.
  std::optional<KernelChoice> (*choose)(const Node& node);
  /// Whether a composite would fall back while its decomposition would not.
  bool (*prefers_decomposed)(const Node& node);
  /// Only for a GPU: why it has no kernel for a node, or empty. Such a node runs on kCpuBackend.
  std::string (*obstacle)(const Node& node) = nullptr;
  const gpu::Language* language = nullptr;

  bool is_device() const { return obstacle != nullptr; }
};

extern const Backend kReferenceBackend;
extern const Backend kCpuBackend;
extern const Backend kVulkanBackend;
extern const Backend kWebGpuBackend;

/// Throws Error, listing the names there are.
const Backend& find_backend(std::string_view name);
/// One backend, or for a list such as "webgpu,cpu", a GPU's and then the CPU's.
std::vector<const Backend*> find_backends(std::string_view names);

}  // namespace rushlight
