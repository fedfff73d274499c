#include "compiler/lower/backend.h"

#include "compiler/error.h"
#include "compiler/ir/op_def.h"

namespace rushlight {

const Backend kReferenceBackend = {
    .name = "reference",
    .choose = [](const Node& node) { return std::optional(KernelChoice{node.op->name}); },
    .prefers_decomposed = [](const Node&) { return false; },
};

const Backend& find_backend(std::string_view name) {
  std::string names;
  for (const Backend* backend : {&kCpuBackend, &kVulkanBackend, &kReferenceBackend}) {
    if (backend->name == name) return *backend;
    names += fmt::format("{}'{}'", names.empty() ? "" : " or ", backend->name);
  }
  fail("backend: expected {}, found '{}'", names, name);
}

}  // namespace rushlight
