// The compiler from end to end: read, import, optimise, quantize, lower, plan, write.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "compiler/import/aten/importer.h"
#include "compiler/import/pt2/reader.h"
#include "compiler/lower/lower.h"
#include "compiler/passes/pipeline.h"
#include "compiler/plan/memory.h"
#include "compiler/quantize/choice.h"
#include "compiler/quantize/quantize.h"
#include "compiler/write/rush_writer.h"
#include "rushlight/compiler.h"
#include "rushlight/host.h"
#include "support/error.h"

namespace rushlight {

struct CompiledProgram::Contents {
  struct Samples {
    std::string origin;
    std::function<std::vector<SharedTensor>()> read;
  };

  LoweredProgram program;
  std::map<std::string, Samples, std::less<>> samples;
  std::optional<QuantizationReport> report;
};

namespace {

// A broken invariant is our fault, but callers are promised one kind of exception.
template <class Work>
auto guarded(const Work& work) {
  try {
    return work();
  } catch (const std::logic_error& error) {
    fail("internal error: {}; please report it with the model", error.what());
  }
}

SharedBytes contents_of(const ModelSource& source) {
  if (source.contents.bytes.data() != nullptr) return source.contents;
  const auto mapped =
      std::make_shared<const MappedFile>(value_of(MappedFile::open(source.path.c_str())));
  return {mapped->bytes(), mapped};
}

std::vector<aten::MethodSource> read_methods(std::span<const ModelSource> sources) {
  if (sources.empty()) fail("expected at least one model to compile, found none");
  std::vector<aten::MethodSource> methods;
  std::set<std::string> names;
  for (const ModelSource& source : sources) {
    const std::string origin = source.path.string();
    const SharedBytes archive = contents_of(source);
    std::vector<aten::Program> programs = naming(origin, [&] { return pt2::read(archive); });
    if (programs.size() > 1 && !source.method.empty()) {
      fail(
          "{}: expected one program for method '{}', found {}; leave the name out to get a method "
          "for each",
          origin, source.method, programs.size());
    }
    for (aten::Program& program : programs) {
      std::string name = programs.size() > 1     ? program.name
                         : source.method.empty() ? "forward"
                                                 : source.method;
      if (!names.insert(name).second) {
        fail("{}: there is a method '{}' already; give each model a name of its own", origin, name);
      }
      methods.push_back({std::move(name), origin, std::move(program)});
    }
  }
  return methods;
}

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

DeviceOptions device_options(const CompileOptions& options, const Backend& backend) {
  const std::string& storage = options.gpu_storage;
  if (storage != "auto" && storage != "buffer" && storage != "texture")
    fail("gpu_storage: expected 'auto', 'buffer' or 'texture', found '{}'", storage);
  if (storage != "auto" && !backend.is_device())
    fail("gpu_storage: expected a GPU backend such as 'vulkan', found '{}'", backend.name);
  const bool offloads_all = !options.fallback || std::getenv("RUSHLIGHT_OFFLOAD_ALL") != nullptr;
  return {.weighs_transfers = !offloads_all, .uses_textures = storage == "texture"};
}

void attach(const std::string& name, std::string_view bytes, LoweredProgram& program) {
  if (name.empty() || name.find('\0') != std::string::npos)
    fail("attachments: expected a name that is not empty and has no null character");
  SharedTensor copy = allocate_tensor(DType::kU8, std::array<int64_t, 1>{std::ssize(bytes)});
  std::ranges::copy(bytes, copy.view.as<char>());
  program.attachments.emplace_back(name, program.weights.size());
  program.weights.push_back({stored_constant(std::move(copy))});
}

CompiledProgram compile_all(std::span<const ModelSource> sources, const CompileOptions& options) {
  const std::vector<const Backend*> backends = find_backends(options.backend);
  const DeviceOptions device = device_options(options, *backends[0]);
  const Settings settings(options.quantization);
  if (settings.is_active() && !options.optimize) {
    fail("cannot quantize with optimizing turned off, since that is what finds the weights");
  }
  const auto contents = std::make_shared<CompiledProgram::Contents>();
  Module module;
  {
    const std::vector<aten::MethodSource> methods = read_methods(sources);
    module = aten::import_module(methods, options.share_state);
    for (const auto& [name, origin, program] : methods)
      contents->samples[name] = {origin, program.sample_inputs};
  }
  const auto transform = [&](Module& subject, const auto& passes) {
    for (Method& method : subject.methods) {
      method.graph = naming(contents->samples[method.name].origin,
                            [&] { return passes(std::move(method.graph)); });
    }
  };
  check_overrides(settings, module);
  transform(module,
            [&](GraphPtr graph) { return run_early_passes(std::move(graph), options.optimize); });
  if (settings.is_active()) {
    contents->report = quantize(module, settings, options.quantization, [&](const Method& method) {
      return contents->samples[method.name].read();
    });
  }
  // Passes make new graphs, so each plan starts from the same ones.
  const auto plan_for = [&](const Backend& backend, Module copy) {
    transform(copy, [&](GraphPtr graph) {
      return run_late_passes(std::move(graph), backend, options.optimize);
    });
    LoweredProgram program = lower(copy, backend, device);
    for (LoweredMethod& method : program.methods) {
      naming(contents->samples[method.signature.name].origin, [&] {
        if (!options.fallback) refuse_fallbacks(method, backend);
        plan_memory(method);
      });
    }
    for (const auto& [name, bytes] : options.attachments) attach(name, bytes, program);
    return program;
  };
  LoweredProgram& program = contents->program;
  std::optional<Module> spare = backends.size() > 1 ? std::optional(module) : std::nullopt;
  program = plan_for(*backends[0], std::move(module));
  if (spare && !program.shaders.empty())
    program.cpu_plan = std::make_shared<LoweredProgram>(plan_for(*backends[1], std::move(*spare)));
  return CompiledProgram(contents);
}

}  // namespace

CompiledProgram compile(std::span<const ModelSource> sources, const CompileOptions& options) {
  return guarded([&] { return compile_all(sources, options); });
}

CompiledProgram::CompiledProgram(std::shared_ptr<const Contents> contents)
    : contents_(std::move(contents)) {}

void CompiledProgram::save(const std::filesystem::path& path) const {
  guarded([&] { write_rush_file(contents_->program, path); });
}

SharedBytes CompiledProgram::serialize() const {
  return guarded([&] { return write_rush_bytes(contents_->program); });
}

std::vector<SharedTensor> CompiledProgram::sample_inputs(std::string_view method) const {
  const auto found = contents_->samples.find(method);
  if (found == contents_->samples.end()) fail("there is no method '{}'", method);
  return naming(found->second.origin, found->second.read);
}

const std::optional<QuantizationReport>& CompiledProgram::report() const {
  return contents_->report;
}

}  // namespace rushlight
