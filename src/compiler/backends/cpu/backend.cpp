#include "compiler/backends/cpu/backend.h"

#include <array>

#include "compiler/backends/cpu/choose.h"
#include "compiler/interchange/pte/write/nan_guards.h"
#include "compiler/interchange/pte/write/writer.h"

namespace rushlight::cpu {
namespace {

bool is_tuned(const CompileOptions& options) { return options.backend == kCpuKernels.name; }

ForeignFormat::Writer prepare_pte(Module module, const Stages& stages) {
  const bool uses_xnnpack = is_tuned(stages.options());
  Guards guards = stages.guards();
  pte::guard_against_lost_nans(module, uses_xnnpack, guards);
  add_guards(module, guards, GuardRunner::kXnnpack);
  return [guarded = std::move(module), uses_xnnpack, passes = stages.passes()](AtomicFile& file) {
    pte::write_file(guarded, uses_xnnpack, passes, file);
  };
}

class CpuBackend final : public Backend {
 public:
  std::span<const std::string_view> names() const override {
    static constexpr std::array<std::string_view, 2> kNames = {"cpu", "reference"};
    return kNames;
  }

  LoweredProgram lower(Module module, Stages& stages) const override {
    const CompileOptions& options = stages.options();
    return stages.plan(std::move(module), {is_tuned(options) ? &kCpuKernels : &kReferenceKernels},
                       !options.fallback);
  }

  const ForeignFormat* foreign_format() const override {
    static constexpr ForeignFormat kPte = {
        FileFormat::kPte, "'cpu' for a .pte, or 'reference' for one without XNNPACK",
        pte::adapt_to_xnnpack, prepare_pte};
    return &kPte;
  }
};

}  // namespace

const Backend& backend() {
  static constexpr CpuBackend kBackend;
  return kBackend;
}

}  // namespace rushlight::cpu
