#include "compiler/backends/cpu/backend.h"

#include <array>

#include "compiler/backends/cpu/choose.h"
#include "compiler/interchange/pte/write/nan_guards.h"
#include "compiler/interchange/pte/write/writer.h"

namespace rushlight::cpu {
namespace {

bool is_tuned(const CompileOptions& options) { return options.backend == kCpuKernels.name; }

ExportFormat::Writer prepare_pte(Module module, const BackendContext& context) {
  const bool uses_xnnpack = is_tuned(context.options());
  Guards guards = context.guards();
  pte::guard_against_lost_nans(module, uses_xnnpack, guards);
  add_guards(module, guards, GuardTarget::kXnnpack);
  return [guarded = std::move(module), uses_xnnpack, passes = context.passes()](AtomicFile& file) {
    pte::write_file(guarded, uses_xnnpack, passes, file);
  };
}

class CpuBackend final : public Backend {
 public:
  std::span<const std::string_view> names() const override {
    static constexpr std::array<std::string_view, 2> kNames = {"cpu", "reference"};
    return kNames;
  }

  LoweredProgram lower(Module module, BackendContext& context) const override {
    const CompileOptions& options = context.options();
    return context.plan(std::move(module), {is_tuned(options) ? &kCpuKernels : &kReferenceKernels},
                        !options.fallback);
  }

  const ExportFormat* export_format() const override {
    static constexpr ExportFormat kPte = {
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
