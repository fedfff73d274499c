#include "compiler/write/kernel_selection.h"

#include <algorithm>

#include "format/header.h"
#include "format/schema.h"
#include "runtime/kernel.h"
#include "rushlight/cpu.h"
#include "rushlight/model.h"
#include "support/error.h"

namespace rushlight {
namespace {

constexpr std::string_view kSource = R"(// Written by `rushlight kernels`.
#include <iterator>

#include "runtime/contracts/contracts.h"
#include "runtime/reference/kernels.h"
#include "runtime/reference/real_ops.h"
#include "runtime/reference/scalar_ops.h"
#include "rushlight/firmware.h"

namespace rushlight {{
namespace {{

bool evaluates(int op) {{
  return false{tests};
}}
{tables}
constexpr KernelLibrary kLibraries[] = {{
{libraries}    {{.evaluates = evaluates}},
}};

}}  // namespace

double reference::apply_real(ScalarOp op, double a, double b, double c) {{
  switch (static_cast<int>(op)) {{
{cases}    default: return NAN;
  }}
}}

std::span<const KernelLibrary> selected_kernels() {{ return kLibraries; }}

}}  // namespace rushlight
)";

}  // namespace

void KernelSelection::add(std::span<const std::byte> file, bool has_npu) {
  // Loading checks all that is read below.
  value_of(Model::from_memory(file, {.threads = 1, .device = ModelOptions::kNoDevice}));
  const std::array libraries = {value_of(cpu_kernels("portable")), reference_kernels()};
  for (const schema::Program* plan = schema::GetProgram(&file[sizeof(FileHeader)]); plan != nullptr;
       plan = has_npu ? nullptr : plan->cpu_plan()) {
    for (const schema::Kernel* wanted : *plan->kernels()) {
      for (const KernelLibrary& library : libraries) {
        const std::span all(library.kernels, library.count);
        const auto found = std::ranges::find(all, text_of(wanted->name()), &Kernel::name);
        if (library.backend == text_of(wanted->backend()) && found != all.end())
          kernels_[library.backend][found->name] = found->op;
      }
    }
    for (const schema::Method* method : *plan->methods()) {
      for (const schema::Step* step : *method->steps()) {
        for (const Term& term : terms_of(step->expression())) scalar_ops_.insert(term.op);
      }
    }
  }
}

std::string KernelSelection::source() const {
  std::string tables;
  std::string libraries;
  for (const auto& [backend, kernels] : kernels_) {
    tables += fmt::format("\nconstexpr Kernel {}_table[] = {{\n", backend);
    for (const auto& [name, op] : kernels)
      tables += fmt::format(
          "    {{\"{0}\", \"{1}\", contract::checked<reference::{1}, contract::{1}>}},\n", name,
          op);
    tables += "};\n";
    libraries += fmt::format("    {{\"{0}\", {0}_table, std::size({0}_table)}},\n", backend);
  }
  std::string tests;
  std::string cases;
  for (const ScalarOp op : scalar_ops_) {
    tests += fmt::format(" || op == {}", static_cast<int>(op));
    cases += fmt::format("    case {0}: return real::apply(ScalarOp{{{0}}}, a, b, c);  // {1}\n",
                         static_cast<int>(op), info_of(op).name);
  }
  return fmt::format(kSource, fmt::arg("tests", tests), fmt::arg("tables", tables),
                     fmt::arg("libraries", libraries), fmt::arg("cases", cases));
}

}  // namespace rushlight
