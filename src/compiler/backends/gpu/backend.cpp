#include "compiler/backends/gpu/backend.h"

#include <array>

#include "compiler/backends/cpu/choose.h"
#include "compiler/backends/gpu/choose.h"
#include "support/error.h"

namespace rushlight::gpu {
namespace {

class GpuBackend final : public Backend {
 public:
  std::span<const std::string_view> names() const override {
    static constexpr std::array<std::string_view, 4> kNames = {"vulkan", "webgpu", "vulkan,cpu",
                                                               "webgpu,cpu"};
    return kNames;
  }

  void check_options(const CompileOptions& options, bool is_chosen) const override {
    if (!is_chosen && options.backend.find(',') != std::string::npos) {
      fail("backend: expected a GPU's and then the CPU's, as in 'webgpu,cpu', found '{}'",
           options.backend);
    }
    if (options.gpu_storage != "auto" && !is_chosen)
      fail("gpu_storage: expected a GPU backend such as 'vulkan', found '{}'", options.backend);
  }

  // Passes make new graphs, so both plans start from the same ones.
  LoweredProgram lower(Module module, BackendContext& context) const override {
    const CompileOptions& options = context.options();
    const Api& api = api_named(options.backend);
    const auto report = [&](const std::string& text) {
      if (options.on_pass) options.on_pass({"", "shader", 0, [&] { return text; }, api.extension});
    };
    const LoweringTarget target = lowering_target(api, options.fallback && !options.offloads_all,
                                                  options.gpu_storage == "texture", report);
    LoweredProgram program = context.plan(module, target, !options.fallback);
    if (options.backend.ends_with(",cpu") && !program.shaders.empty()) {
      program.cpu_plan = std::make_shared<LoweredProgram>(
          context.plan(std::move(module), {&kCpuKernels}, !options.fallback));
    }
    return program;
  }
};

}  // namespace

const Backend& backend() {
  static constexpr GpuBackend kBackend;
  return kBackend;
}

const Api& api_named(std::string_view name) {
  static const Api kVulkan = {shader_kernels("vulkan"), kSpirv, ".glsl"};
  static const Api kWebGpu = {shader_kernels("webgpu"), kWgsl, ".wgsl"};
  return name.starts_with(kVulkan.kernels.name) ? kVulkan : kWebGpu;
}

LoweringTarget lowering_target(const Api& api, bool weighs_transfers, bool uses_textures,
                               const ShaderObserver& observer) {
  return {&api.kernels, weighs_transfers, [=, &api](LoweredProgram& program) {
            generate_shaders(program, api.language, uses_textures, observer);
          }};
}

}  // namespace rushlight::gpu
