#include "compiler/driver/backends.h"

#include <array>

#include "compiler/backends/cpu/backend.h"
#include "compiler/backends/cpu/choose.h"
#include "compiler/backends/gpu/backend.h"
#include "compiler/backends/npu/backend.h"
#include "compiler/backends/plugin/backend.h"
#include "compiler/plan/memory.h"
#include "compiler/write/rush_writer.h"
#include "support/error.h"
#include "support/lists.h"

namespace rushlight {
namespace {

auto all_backends() {
  return std::array{&cpu::backend(), &gpu::backend(), &npu::backend(), &plugin::backend()};
}

}  // namespace

const Backend& choose_backend(const CompileOptions& options) {
  const Backend* chosen = nullptr;
  std::vector<std::string> names;
  for (const Backend* backend : all_backends()) {
    const bool is_chosen = backend->is_named(options.backend);
    backend->check_options(options, is_chosen);
    if (is_chosen) chosen = backend;
    for (const std::string_view name : backend->names()) names.push_back(fmt::format("'{}'", name));
  }
  if (chosen == nullptr)
    fail("backend: expected one of {}, found '{}'", comma_list(names), options.backend);
  return *chosen;
}

const ExportFormat* find_export_format(const CompileOptions& options, FileFormat format) {
  for (const Backend* backend : all_backends()) {
    const ExportFormat* exporter = backend->export_format();
    if (exporter == nullptr || exporter->format != format) continue;
    if (backend == &choose_backend(options)) return exporter;
    fail("backend: expected {}, found '{}'", exporter->expected, options.backend);
  }
  return nullptr;
}

SharedBytes compile_trial(Module module, bool verifies_ir) {
  const PassOptions passes(true, verifies_ir);
  for (Method& method : module.methods)
    method.graph = run_late_passes(method.graph, kCpuKernels.prefers_decomposed, passes);
  LoweredProgram program = lower(module, {&kCpuKernels});
  for (LoweredMethod& method : program.methods) plan_memory(method);
  return write_rush_bytes(program);
}

double trial_cycles(const Node& node) { return cpu_cycles(node); }

}  // namespace rushlight
