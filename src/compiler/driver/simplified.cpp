#include "compiler/driver/simplified.h"

#include <algorithm>
#include <cstdlib>

#include "compiler/backends/npu/prepare.h"
#include "compiler/backends/npu/target.h"
#include "compiler/ops/quantization.h"
#include "compiler/quantize/choice.h"
#include "compiler/text/text.h"
#include "format/external.h"
#include "rushlight/program.h"
#include "support/error.h"
#include "support/stopwatch.h"

namespace rushlight {
namespace {

void check_npu_options(const CompileOptions& options, const Settings& settings,
                       const Module& module) {
  if (!is_for_npu(options)) {
    if (!options.npu.target.empty())
      fail("target: expected backend 'npu', found '{}'", options.backend);
    return;
  }
  const bool arrives_quantized = std::ranges::any_of(module.methods, [](const Method& method) {
    return Pipeline(method.graph, {}).has([](const Node& node) { return node.is(kDequantize); });
  });
  if (settings.scheme != Scheme::kInt8 && !(arrives_quantized && settings.scheme == Scheme::kNone))
    fail("quantize: an NPU computes in int8, so expected 'int8' and calibration data, found '{}'",
         name_of(settings.scheme));
}

}  // namespace

bool is_for_npu(const CompileOptions& options) { return options.backend == kNpuBackend; }

std::vector<const Backend*> backends_for(const CompileOptions& options) {
  return is_for_npu(options) ? std::vector{&kCpuBackend} : find_backends(options.backend);
}

void timed(const CompileOptions& options, std::string_view stage,
           const std::function<void()>& work) {
  const Stopwatch stopwatch;
  work();
  if (options.on_pass) options.on_pass({"", stage, stopwatch.seconds(), nullptr});
}

void Simplified::transform(Module& target, const Passes& passes) const {
  for (Method& method : target.methods) {
    const auto origin = origins.find(method.name);
    method.graph = naming(origin != origins.end() ? origin->second.file : method.name,
                          [&] { return passes(std::move(method.graph), passes_for(method.name)); });
  }
}

DeviceOptions device_options(const CompileOptions& options, const Backend& backend) {
  const std::string& storage = options.gpu_storage;
  if (storage != "auto" && storage != "buffer" && storage != "texture")
    fail("gpu_storage: expected 'auto', 'buffer' or 'texture', found '{}'", storage);
  if (storage != "auto" && !backend.is_device())
    fail("gpu_storage: expected a GPU backend such as 'vulkan', found '{}'", backend.name);
  const bool offloads_all = !options.fallback || std::getenv("RUSHLIGHT_OFFLOAD_ALL") != nullptr;
  return {.weighs_transfers = !offloads_all, .uses_textures = storage == "texture"};
}

Simplified::Simplified(std::vector<aten::MethodSource> methods, CompileOptions given, bool is_part)
    : options(std::move(given)) {
  device_options(options, *backends_for(options)[0]);
  npu::find_target(options.npu.target);
  const Settings settings(options.quantization);
  if ((settings.is_active() || is_for_npu(options)) && !options.optimize)
    fail("cannot quantize with optimizing turned off, since that is what finds the weights");
  remember_samples(options.quantization);
  timed(options, "import", [&] { module = aten::import_module(methods, options.share_state); });
  for (const aten::MethodSource& method : methods)
    origins[method.name] = {method.origin, method.program.sample_inputs};
  methods.clear();
  if (!is_part) {
    check_overrides(settings, module);
    check_npu_options(options, settings, module);
  }
  transform(module, [&](GraphPtr graph, const PassOptions& passes) {
    if (passes.observer) passes.observer("imported", *graph, 0);
    graph = run_early_passes(std::move(graph), passes);
    return is_for_npu(options) ? npu::prepare(std::move(graph), passes) : graph;
  });
}

PassOptions Simplified::passes_for(const std::string& method) const {
  PassOptions passes(options.optimize);
  passes.folds_constants = options.npu.removes_known_outputs;
  if (!options.on_pass) return passes;
  passes.observer = [this, method](std::string_view pass, const Graph& graph, double seconds) {
    options.on_pass({method, pass, seconds, [&] { return print(graph); }});
  };
  return passes;
}

Sample Simplified::examples_of(std::string_view method) const {
  const auto found = origins.find(method);
  if (found == origins.end()) fail("there is no method '{}'", method);
  if (!found->second.examples) fail("{}: a .pte holds no sample inputs", found->second.file);
  return naming(found->second.file, found->second.examples);
}

void remember_samples(QuantizationOptions& options) {
  if (!options.calibration) return;
  using Known = std::map<std::string, std::vector<Sample>, std::less<>>;
  options.calibration = [ask = std::move(options.calibration),
                         known = std::make_shared<Known>()](const MethodInfo& method) {
    if (!known->contains(method.name())) known->emplace(method.name(), ask(method));
    return known->find(method.name())->second;
  };
}

}  // namespace rushlight
