#include "compiler/partition/backend.h"

#include "compiler/ir/op_def.h"
#include "support/error.h"

namespace rushlight {

const Backend kReferenceBackend = {
    .name = "reference",
    .choose = [](const Node& node) { return std::optional(KernelChoice{node.op->name}); },
    .prefers_decomposed = [](const Node&) { return false; },
};

const Backend& find_backend(std::string_view name) {
  std::string names;
  for (const Backend* backend :
       {&kCpuBackend, &kVulkanBackend, &kWebGpuBackend, &kReferenceBackend}) {
    if (backend->name == name) return *backend;
    names += fmt::format("{}'{}'", names.empty() ? "" : " or ", backend->name);
  }
  fail("backend: expected {} or 'npu', found '{}'", names, name);
}

std::vector<const Backend*> find_backends(std::string_view names) {
  const size_t comma = names.find(',');
  const Backend& first = find_backend(names.substr(0, comma));
  if (comma == std::string_view::npos) return {&first};
  if (!first.is_device() || names.substr(comma + 1) != kCpuBackend.name)
    fail("backend: expected a GPU's and then the CPU's, as in 'webgpu,cpu', found '{}'", names);
  return {&first, &kCpuBackend};
}

}  // namespace rushlight
