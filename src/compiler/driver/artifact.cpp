#include "compiler/driver/artifact.h"

#include <set>

#include "compiler/driver/backends.h"
#include "compiler/plan/memory.h"
#include "compiler/quantize/quantize.h"
#include "compiler/write/rush_writer.h"
#include "support/error.h"
#include "support/tensors.h"

namespace rushlight {
namespace {

void refuse_fallbacks(const LoweredMethod& method, const KernelSelector& kernels) {
  std::set<std::string> lines;
  for (const Statement& statement : method.statements) {
    const auto* step = std::get_if<Step>(&statement);
    if (step == nullptr || step->backend == kernels.name) continue;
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
      kernels.name, list, kernels.is_device() ? "CPU" : "reference kernels");
}

void attach(const std::string& name, std::string_view bytes, LoweredProgram& program) {
  if (name.empty() || name.find('\0') != std::string::npos)
    fail("attachments: expected a name that is not empty and has no null character");
  SharedTensor copy = allocate_tensor(DType::kU8, std::array<int64_t, 1>{std::ssize(bytes)});
  std::ranges::copy(bytes, copy.view.as<char>());
  program.attachments.emplace_back(name, program.weights.size());
  program.weights.push_back({stored_constant(std::move(copy))});
}

class DriverContext final : public BackendContext {
 public:
  DriverContext(const Simplified& source, const Guards& guards, std::vector<std::string>& notes)
      : source_(source), guards_(guards), notes_(notes) {}

  const CompileOptions& options() const override { return source_.options; }
  PassOptions passes() const override { return source_.passes_for(""); }
  const Guards& guards() const override { return guards_; }
  void warn(std::string text) override { notes_.push_back(std::move(text)); }

  void timed(std::string_view stage, const std::function<void()>& work) const override {
    rushlight::timed(options(), stage, work);
  }

  LoweredProgram plan(Module module, const LoweringTarget& target,
                      bool forbids_fallback) const override {
    const KernelSelector& kernels = *target.kernels;
    add_guards(module, guards_, kernels.is_device() ? GuardTarget::kGpu : GuardTarget::kCpu);
    if (kernels.optimize_module != nullptr && passes().optimizes) kernels.optimize_module(module);
    source_.transform(module, [&](GraphPtr graph, const PassOptions& pass_options) {
      return run_late_passes(std::move(graph), kernels.prefers_decomposed, pass_options);
    });
    LoweredProgram program;
    timed("lower", [&] { program = lower(module, target); });
    for (LoweredMethod& method : program.methods) {
      if (forbids_fallback)
        with_context(source_.origins.at(method.signature.name).file,
                     [&] { refuse_fallbacks(method, kernels); });
      timed("plan_memory", [&] { plan_memory(method); });
    }
    for (const auto& [name, bytes] : options().attachments) attach(name, bytes, program);
    return program;
  }

 private:
  const Simplified& source_;
  const Guards& guards_;
  std::vector<std::string>& notes_;
};

}  // namespace

Artifact::Artifact(const Simplified& source, FileFormat wanted) : format(wanted) {
  const CompileOptions& options = source.options;
  const ExportFormat* exporter = find_export_format(options, format);
  if (exporter != nullptr && !options.attachments.empty()) fail("only a .rush holds attachments");
  QuantizerConfig settings(options.quantization);
  if (exporter != nullptr && exporter->configure_quantizer != nullptr)
    exporter->configure_quantizer(settings);
  source.backend.configure_quantizer(options, settings);

  Module module = source.module;
  Guards guards;
  if (settings.is_active()) {
    timed(options, "quantize", [&] {
      const auto examples = [&](const Method& method) { return source.examples_of(method.name); };
      settings.compile_trial = compile_trial;
      settings.cycles_of = trial_cycles;
      settings.verifies_ir = options.verifies_ir;
      Quantization done = quantize(module, settings, options.quantization, examples);
      report = std::move(done.report);
      guards = std::move(done.guards);
      if (!done.note.empty()) notes.push_back(std::move(done.note));
    });
  }
  DriverContext context(source, guards, notes);
  if (exporter != nullptr) {
    write_export = exporter->prepare(std::move(module), context);
  } else {
    program = source.backend.lower(std::move(module), context);
  }
}

void Artifact::write(const Simplified& source, AtomicFile& file) const {
  if (write_export) return write_export(file);
  timed(source.options, "write", [&] { write_rush_file(program, file); });
}

void with_internal_errors_reported(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::logic_error& error) {
    fail("internal error: {}; please report it with the model", error.what());
  }
}

}  // namespace rushlight
