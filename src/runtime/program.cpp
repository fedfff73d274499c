#include "rushlight/program.h"

#include <algorithm>
#include <memory>

#include "base/arithmetic.h"
#include "format/external.h"
#include "format/header.h"
#include "format/schema.h"
#include "runtime/interpreter.h"
#include "runtime/kernel.h"
#include "runtime/validate.h"

namespace rushlight {
namespace {

Kernel find_kernel(std::span<const KernelLibrary> libraries, const schema::Kernel& wanted) {
  const std::string_view name = text_of(wanted.name());
  for (const KernelLibrary& library : libraries) {
    if (library.backend != text_of(wanted.backend())) continue;
    if (library.find != nullptr) {
      if (const Kernel kernel = library.find(library, name); kernel.run != nullptr) return kernel;
      continue;
    }
    for (const Kernel& kernel : std::span(library.kernels, library.count)) {
      if (kernel.name == name) return kernel;
    }
  }
  return {};
}

Status missing_kernel(const schema::Kernel& kernel) {
  const std::string_view backend = text_of(kernel.backend());
  const std::string_view name = text_of(kernel.name());
  if (backend == kCustomBackend) {
    return Status(ErrorCode::kUnsupported, "the model calls the custom op '", name,
                  "', and no kernel was given for it; supply one when loading");
  }
  if (backend == kNpuBackend)
    return Status(ErrorCode::kUnsupported, "no NPU driver accepts payloads for '", name, "'");
  return Status(ErrorCode::kUnsupported, "the file needs the kernel '", name, "' of backend '",
                backend, "', which this runtime lacks");
}

Status check_scalar_ops(const schema::Program& root, const KernelLibrary& library) {
  if (library.evaluates == nullptr) return {};
  for (const schema::Method* method : *root.methods()) {
    for (const schema::Step* step : *method->steps()) {
      for (const Term& term : terms_of(step->expression())) {
        if (library.evaluates(static_cast<int>(term.op))) continue;
        return Status(ErrorCode::kUnsupported, "the step '", text_of(step->label()),
                      "' needs a function that this runtime lacks; select its kernels again");
      }
    }
  }
  return {};
}

template <class Info>
Info with_dims(Info info, const flatbuffers::Vector<const schema::Dim*>& dims) {
  for (const schema::Dim* dim : dims)
    info.dims[info.rank++] = {dim->min(), dim->max(), dim->example()};
  return info;
}

}  // namespace

std::string_view MethodInfo::name() const { return text_of(method_->name()); }
int MethodInfo::input_count() const { return static_cast<int>(method_->inputs()->size()); }
int MethodInfo::output_count() const { return static_cast<int>(method_->outputs()->size()); }
int MethodInfo::step_count() const { return static_cast<int>(method_->steps()->size()); }
int64_t MethodInfo::arena_bytes() const { return method_->example_arena_bytes(); }
bool MethodInfo::has_independent_rows() const { return method_->has_independent_rows(); }
std::string_view MethodInfo::call_structure() const { return text_of(method_->call_structure()); }

InputInfo MethodInfo::input(int index) const {
  const schema::Input& input = *method_->inputs()->Get(index);
  return with_dims(InputInfo{.name = text_of(input.name()),
                             .dtype = static_cast<DType>(input.dtype()),
                             .is_mutated = input.is_mutated()},
                   *input.dims());
}

OutputInfo MethodInfo::output(int index) const {
  const schema::Output& output = *method_->outputs()->Get(index);
  const auto dtype = static_cast<DType>(method_->tensors()->Get(output.tensor())->dtype());
  return with_dims(OutputInfo{text_of(output.name()), dtype, text_of(output.shape())},
                   *output.dims());
}

StepInfo MethodInfo::step(int index) const {
  const schema::Step& step = *method_->steps()->Get(index);
  const schema::Source& source = *program_->sources()->Get(step.source());
  return {text_of(step.label()),
          text_of(program_->kernels()->Get(step.kernel())->backend()),
          text_of(source.module_path()),
          text_of(source.line()),
          text_or_empty(step.reason()),
          text_or_empty(step.result()),
          step.after() != nullptr ? span_of(step.after()) : std::span<const uint32_t>(),
          step.weight_bytes(),
          step.live_bytes()};
}

int MethodInfo::partition_count() const {
  auto count = std::ranges::count(span_of(method_->instructions()), schema::Opcode::Launch,
                                  &schema::Instruction::opcode);
  for (int i = 0; i < step_count(); ++i) count += is_delegate(step(i).backend) ? 1 : 0;
  return static_cast<int>(count);
}

Result<Program> Program::load(const File& file, std::span<const KernelLibrary> libraries,
                              Allocator& allocator) {
  const auto root = validate(file.bytes());
  if (!root.ok()) return root.status();
  Program unlinked;
  unlinked.bytes_ = file.bytes();
  unlinked.monitor_ = file.monitor();
  return unlinked.link(**root, libraries, allocator);
}

bool Program::has_cpu_plan() const { return root_->cpu_plan() != nullptr; }

Result<Program> Program::load_cpu_plan(std::span<const KernelLibrary> libraries,
                                       Allocator& allocator) const {
  if (!has_cpu_plan() && root_->device() != nullptr) {
    return Status(ErrorCode::kUnsupported,
                  "the file has no plan for the CPU; compile with --backend ", device_backend(),
                  ",cpu");
  }
  if (!has_cpu_plan() && needs_npu()) {
    return Status(ErrorCode::kUnsupported, "the file needs a driver for the NPU '", npu_target(),
                  "', as it was compiled without a simulation");
  }
  return link(has_cpu_plan() ? *root_->cpu_plan() : *root_, libraries, allocator);
}

Result<Program> Program::link(const schema::Program& root, std::span<const KernelLibrary> libraries,
                              Allocator& allocator) const {
  Program program;
  program.bytes_ = bytes_;
  program.monitor_ = monitor_;
  program.trusts_weights_ = trusts_weights_;
  program.root_ = &root;
  program.tables_ = Block(allocator);
  const size_t kernel_bytes = root.kernels()->size() * sizeof(Kernel);
  const size_t segments = root.segments()->size();
  if (!program.tables_.reserve(kernel_bytes + segments * sizeof(*verified_)))
    return Status(ErrorCode::kOutOfMemory, "out of memory for the program's kernel table");
  program.verified_ = reinterpret_cast<std::atomic<bool>*>(program.tables_.data() + kernel_bytes);
  std::uninitialized_value_construct_n(program.verified_, segments);
  auto* slot = reinterpret_cast<Kernel*>(program.tables_.data());
  for (const schema::Kernel* wanted : *program.root_->kernels()) {
    // Validation has made sure that nothing calls a shader.
    const Kernel& kernel = *std::construct_at(slot++, find_kernel(libraries, *wanted));
    if (kernel.run == nullptr && !is_on_device(root, *wanted)) return missing_kernel(*wanted);
  }
  for (const KernelLibrary& library : libraries) RUSHLIGHT_TRY(check_scalar_ops(root, library));
  return program;
}

int Program::method_count() const { return static_cast<int>(root_->methods()->size()); }

MethodInfo Program::method(int index) const { return {*root_, *root_->methods()->Get(index)}; }

Result<int> Program::find_method(std::string_view name) const {
  for (int i = 0; i < method_count(); ++i) {
    if (method(i).name() == name) return i;
  }
  Status missing(ErrorCode::kInvalidArgument, "there is no method '", name, "'; expected one of: ");
  for (int i = 0; i < method_count(); ++i) {
    if (i > 0) missing.append(", ");
    missing.append(method(i).name());
  }
  return missing;
}

std::string_view Program::device_backend() const {
  return root_->device() != nullptr ? text_of(root_->device()->backend()) : "";
}

std::string_view Program::npu_target() const { return text_or_empty(root_->npu_target()); }

bool Program::needs_npu() const {
  return std::any_of(root_->kernels()->begin(), root_->kernels()->end(),
                     [](const auto* kernel) { return text_of(kernel->backend()) == kNpuBackend; });
}

int Program::format_version() const {
  return static_cast<int>(reinterpret_cast<const FileHeader*>(bytes_.data())->version);
}

int64_t Program::state_bytes() const {
  uint64_t total = 0;
  for (const schema::State* state : *root_->states()) total += state->size();
  return static_cast<int64_t>(total);
}

int64_t Program::session_bytes() const {
  return static_cast<int64_t>(round_up(tables_.capacity(), kAlignment)) +
         Interpreter::max_bytes(*root_);
}

}  // namespace rushlight
