#include "compiler/driver/simplified.h"

#include "compiler/driver/backends.h"
#include "compiler/driver/options.h"
#include "compiler/quantize/choice.h"
#include "compiler/text/text.h"
#include "rushlight/program.h"
#include "support/error.h"
#include "support/stopwatch.h"

namespace rushlight {

void timed(const CompileOptions& options, std::string_view stage,
           const std::function<void()>& work) {
  const Stopwatch stopwatch;
  work();
  if (options.on_pass) options.on_pass({"", stage, stopwatch.seconds(), nullptr});
}

void Simplified::transform(Module& target, const Passes& passes) const {
  for (Method& method : target.methods) {
    const auto origin = origins.find(method.name);
    method.graph = with_context(origin != origins.end() ? origin->second.file : method.name, [&] {
      return passes(std::move(method.graph), passes_for(method.name));
    });
  }
}

Simplified::Simplified(std::vector<aten::MethodSource> methods, CompileOptions given, bool is_part)
    : options(std::move(given)), backend(choose_backend(options)) {
  check_choices(options);
  const QuantizerConfig settings(options.quantization);
  if ((settings.is_active() || backend.is_int8_only()) && !options.optimize)
    fail("cannot quantize with optimizing turned off, since that is what finds the weights");
  remember_samples(options.quantization);
  timed(options, "import", [&] { module = aten::import_module(methods, options.share_state); });
  for (const aten::MethodSource& method : methods)
    origins[method.name] = {method.origin, method.program.sample_inputs};
  methods.clear();
  if (!is_part) {
    check_overrides(settings, module);
    backend.check_module(module, settings);
  }
  transform(module, [&](GraphPtr graph, const PassOptions& passes) {
    if (passes.observer) passes.observer("imported", *graph, 0);
    return backend.prepare(run_early_passes(std::move(graph), passes), passes);
  });
}

PassOptions Simplified::passes_for(const std::string& method) const {
  PassOptions passes(options.optimize, options.verifies_ir);
  backend.configure_passes(options, passes);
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
  return with_context(found->second.file, found->second.examples);
}

void remember_samples(QuantizationOptions& options) {
  using Known = std::map<std::string, std::vector<Sample>, std::less<>>;
  for (auto* source : {&options.calibration, &options.validation}) {
    if (!*source) continue;
    *source = [ask = std::move(*source),
               known = std::make_shared<Known>()](const MethodInfo& method) {
      if (!known->contains(method.name())) known->emplace(method.name(), ask(method));
      return known->find(method.name())->second;
    };
  }
}

}  // namespace rushlight
