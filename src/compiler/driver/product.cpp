#include "compiler/driver/product.h"

#include <set>

#include "compiler/backends/npu/partition.h"
#include "compiler/backends/npu/prepare.h"
#include "compiler/interchange/pte/write/nan_guards.h"
#include "compiler/interchange/pte/write/writer.h"
#include "compiler/interchange/tflite/writer.h"
#include "compiler/lower/lower.h"
#include "compiler/plan/memory.h"
#include "compiler/quantize/choice.h"
#include "compiler/quantize/quantize.h"
#include "compiler/write/rush_writer.h"
#include "format/external.h"
#include "rushlight/program.h"
#include "support/error.h"

namespace rushlight {
namespace {

void refuse_fallbacks(const LoweredMethod& method, const Backend& backend) {
  std::set<std::string> lines;
  for (const Statement& statement : method.statements) {
    const auto* step = std::get_if<Step>(&statement);
    if (step == nullptr || step->backend == backend.name) continue;
    const DType dtype = (step->inputs.empty() ? step->outputs : step->inputs)[0].dtype;
    lines.insert(fmt::format("\n  {} on {} ({}){}{}", step->kernel, name_of(dtype),
                             describe(*step->source), step->reason.empty() ? "" : ": ",
                             step->reason));
  }
  if (lines.empty()) return;
  std::string list;
  for (const std::string& line : lines) list += line;
  fail(
      "fallback is off, and backend '{}' has no kernel for:{}\nAllow fallback to run these on the "
      "{}.",
      backend.name, list, backend.is_device() ? "CPU" : "reference kernels");
}

void attach(const std::string& name, std::string_view bytes, LoweredProgram& program) {
  if (name.empty() || name.find('\0') != std::string::npos)
    fail("attachments: expected a name that is not empty and has no null character");
  SharedTensor copy = allocate_tensor(DType::kU8, std::array<int64_t, 1>{std::ssize(bytes)});
  std::ranges::copy(bytes, copy.view.as<char>());
  program.attachments.emplace_back(name, program.weights.size());
  program.weights.push_back({stored_constant(std::move(copy))});
}

LoweredProgram plan_for(const Simplified& source, const Backend& backend, Module module,
                        const Guards& guards) {
  const CompileOptions& options = source.options;
  add_guards(module, guards, backend.is_device() ? GuardRunner::kGpu : GuardRunner::kCpu);
  source.transform(module, [&](GraphPtr graph, const PassOptions& passes) {
    return run_late_passes(std::move(graph), backend, passes);
  });
  LoweredProgram program;
  timed(options, "lower", [&] {
    program = lower(module, backend, device_options(options, *backends_for(options)[0]));
  });
  for (LoweredMethod& method : program.methods) {
    if (!options.fallback && !is_for_npu(options))
      naming(source.origins.at(method.signature.name).file,
             [&] { refuse_fallbacks(method, backend); });
    timed(options, "plan_memory", [&] { plan_memory(method); });
  }
  for (const auto& [name, bytes] : options.attachments) attach(name, bytes, program);
  return program;
}

// Passes make new graphs, so each plan starts from the same ones.
LoweredProgram plans_for_backends(const Simplified& source, Module module, const Guards& guards) {
  const std::vector<const Backend*> backends = find_backends(source.options.backend);
  std::optional<Module> spare = backends.size() > 1 ? std::optional(module) : std::nullopt;
  LoweredProgram program = plan_for(source, *backends[0], std::move(module), guards);
  if (spare && !program.shaders.empty())
    program.cpu_plan =
        std::make_shared<LoweredProgram>(plan_for(source, *backends[1], std::move(*spare), guards));
  return program;
}

LoweredProgram plans_for_npu(const Simplified& source, const Module& module, const Guards& guards,
                             std::vector<std::string>& notes) {
  const CompileOptions& options = source.options;
  const npu::Target& target = npu::find_target(options.npu.target);
  const PassOptions passes = source.passes_for("");
  for (size_t i = 0; i < module.methods.size() && !options.fallback; ++i)
    naming("fallback is off", [&] { npu::WholeModel({{module.methods[i]}}, target, passes); });
  npu::VendorCompiler compiler(target, options.npu);
  npu::Partitioned parts;
  timed(options, "partition", [&] { parts = npu::partition(module, target, passes, compiler); });
  if (!compiler.note().empty()) notes.push_back(compiler.note());
  if (options.npu.adds_trace)
    parts.simulated.methods.push_back(npu::WholeModel(module, target, passes).trace());

  parts.reasons[guards.source] = "it checks a value against its calibrated range";
  bool uses_npu = false;
  const auto plan = [&](Module part, const char* other_reason) {
    LoweredProgram program = plan_for(source, kCpuBackend, std::move(part), guards);
    program.npu_target = target.name;
    for (LoweredMethod& method : program.methods) {
      for (Statement& statement : method.statements) {
        auto* step = std::get_if<Step>(&statement);
        if (step == nullptr) continue;
        uses_npu |= step->backend == kNpuBackend;
        if (step->backend == kNpuBackend) continue;
        const auto found = parts.reasons.find(step->source);
        step->reason = found != parts.reasons.end() ? found->second : other_reason;
      }
    }
    return program;
  };
  LoweredProgram program =
      plan(std::move(parts.on_npu), "it lays out a tensor at a partition's border");
  if (!uses_npu) {
    notes.push_back(
        fmt::format("no part of the model runs on {}; `inspect` says why", target.name));
  } else if (options.npu.simulates) {
    program.cpu_plan = std::make_shared<LoweredProgram>(plan(std::move(parts.simulated), ""));
  }
  return program;
}

void check_format(const CompileOptions& options, FileFormat format) {
  const std::string& backend = options.backend;
  if (format == FileFormat::kTflite && !is_for_npu(options))
    fail("backend: expected 'npu' for a .tflite, with int8 quantization, found '{}'", backend);
  if (format == FileFormat::kPte && backend != kCpuBackend.name &&
      backend != kReferenceBackend.name)
    fail("backend: expected 'cpu' for a .pte, or 'reference' for one without XNNPACK, found '{}'",
         backend);
  if (format != FileFormat::kRush && !options.attachments.empty())
    fail("only a .rush holds attachments");
}

}  // namespace

Product::Product(const Simplified& source, FileFormat wanted)
    : format(wanted), module(source.module) {
  const CompileOptions& options = source.options;
  check_format(options, format);
  Settings settings(options.quantization);
  if (format == FileFormat::kPte) pte::adapt_to_xnnpack(settings);
  if (is_for_npu(options)) npu::adapt_to_target(npu::find_target(options.npu.target), settings);
  if (settings.is_active()) {
    timed(options, "quantize", [&] {
      Quantization done =
          quantize(module, settings, options.quantization,
                   [&](const Method& method) { return source.examples_of(method.name); });
      report = std::move(done.report);
      guards = std::move(done.guards);
    });
  }
  if (format == FileFormat::kPte) {
    pte::guard_against_lost_nans(module, options.backend == kCpuBackend.name, guards);
    add_guards(module, guards, GuardRunner::kXnnpack);
  }
  if (format != FileFormat::kRush) return;
  program = is_for_npu(options) ? plans_for_npu(source, module, guards, notes)
                                : plans_for_backends(source, std::move(module), guards);
}

void Product::write(const Simplified& source, AtomicFile& file) const {
  const CompileOptions& options = source.options;
  if (format == FileFormat::kRush)
    return timed(options, "write", [&] { write_rush_file(program, file); });
  if (format == FileFormat::kPte)
    return pte::write_file(module, options.backend == kCpuBackend.name, source.passes_for(""),
                           file);
  const npu::WholeModel whole(module, npu::find_target(options.npu.target), source.passes_for(""));
  const std::vector<uint8_t> bytes = tflite::serialize(whole.network, whole.names);
  file.write(std::as_bytes(std::span(bytes)));
}

void guarded(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::logic_error& error) {
    fail("internal error: {}; please report it with the model", error.what());
  }
}

}  // namespace rushlight
