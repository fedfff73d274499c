#include "rushlight/model.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <new>
#include <optional>

#include "base/array.h"
#include "format/external.h"
#include "runtime/delegate/delegates.h"
#include "runtime/gpu/drivers.h"
#include "runtime/gpu/executor.h"
#include "runtime/kernel.h"
#include "rushlight/cpu.h"
#include "rushlight/host.h"

namespace rushlight {
namespace {

std::string_view choose_device(std::string_view requested) {
  const char* forced = std::getenv("RUSHLIGHT_DEVICE");
  return requested.empty() && forced != nullptr ? forced : requested;
}

Result<std::unique_ptr<gpu::Executor>> start_device(const Program& program, std::string_view device,
                                                    bool may_decline) {
  const auto settings = gpu::settings_from_environment();
  if (!settings.ok()) return settings.status();
  auto driver = gpu::open_driver(program.device_backend(), device, *settings);
  if (!driver.ok()) return driver.status();
  if (const DeviceInfo& info = (*driver)->info();
      may_decline && info.kind == DeviceClass::kSoftware) {
    return Status(ErrorCode::kUnsupported, info.name,
                  " is a software GPU, which is slower than the CPU's kernels");
  }
  return gpu::Executor::create(program, std::move(*driver), *settings);
}

Status out_of_memory() { return Status(ErrorCode::kOutOfMemory, "out of memory for the model"); }

}  // namespace

std::string_view default_isa() {
  const char* forced = std::getenv("RUSHLIGHT_ISA");
  return forced != nullptr && *forced != '\0' ? forced : available_isas().front();
}

// In order of dependence, so that they are destroyed in reverse.
struct Model::Parts {
  std::optional<MappedFile> file;
  Array<CustomOp> ops{heap_allocator()};
  Delegates delegates;
  std::optional<Program> program;
  std::unique_ptr<ThreadPool> pool;
  std::unique_ptr<gpu::Executor> device;
  std::optional<Session> session;
  std::string_view isa;
  Status fallback_reason;

  Status start_gpu(std::string_view wanted, bool may_decline) {
    auto started = start_device(*program, wanted, may_decline);
    if (started.ok()) device = std::move(*started);
    return started.status();
  }

  // A plan whose driver is missing gives way to the file's plan for the CPU, if there is one.
  Status choose_plan(std::string_view wanted, std::span<const KernelLibrary> libraries) {
    if (wanted == ModelOptions::kNoDevice) return {};
    const bool needs_gpu = !program->device_backend().empty();
    if (!needs_gpu || wanted != ModelOptions::kCpu) {
      // Whoever names a GPU wants that one.
      const bool may_fall_back = program->has_cpu_plan() && (!needs_gpu || wanted.empty());
      const Status driver =
          needs_gpu ? start_gpu(wanted, may_fall_back) : delegates.check_drivers(may_fall_back);
      if (driver.ok() || !may_fall_back) return driver;
      fallback_reason = driver;
    }
    auto plan = program->load_cpu_plan(libraries, heap_allocator());
    if (plan.ok()) program.emplace(std::move(*plan));
    return plan.status();
  }
};

Model::Model(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Model::Model(Model&& other) noexcept = default;
Model& Model::operator=(Model&& other) noexcept = default;
Model::~Model() = default;

Result<Model> Model::open(const char* path, const ModelOptions& options) {
  auto file = MappedFile::open(path);
  if (!file.ok()) return file.status();
  std::unique_ptr<Parts> parts(new (std::nothrow) Parts);
  if (parts == nullptr) return out_of_memory();
  const MappedFile& mapped = parts->file.emplace(std::move(*file));
  return assemble(std::move(parts), mapped, path, options);
}

Result<Model> Model::from_memory(std::span<const std::byte> bytes, const ModelOptions& options) {
  std::unique_ptr<Parts> parts(new (std::nothrow) Parts);
  if (parts == nullptr) return out_of_memory();
  return assemble(std::move(parts), MemoryFile(bytes), "the program in memory", options);
}

Result<Model> Model::assemble(std::unique_ptr<Parts> parts, const File& file,
                              std::string_view label, const ModelOptions& options) {
  const std::string_view isa = options.isa.empty() ? default_isa() : options.isa;
  const auto tuned = cpu_kernels(isa);
  if (!tuned.ok()) return tuned.status();
  for (const std::string_view lasting : available_isas()) {
    if (lasting == isa) parts->isa = lasting;
  }

  if (!parts->ops.create(options.ops.size())) return out_of_memory();
  std::ranges::copy(options.ops, parts->ops.items().begin());
  const std::string_view device = choose_device(options.device);
  const int threads = options.threads == 0 ? default_thread_count() : options.threads;
  if (device != ModelOptions::kCpu)
    RUSHLIGHT_TRY(parts->delegates.open(options.npu, options.plugins, threads));
  const auto delegated = parts->delegates.libraries();
  const std::array libraries = {options.replacements,
                                *tuned,
                                reference_kernels(),
                                custom_kernels(parts->ops.items()),
                                delegated[0],
                                delegated[1],
                                delegated[2],
                                device == ModelOptions::kNoDevice
                                    ? KernelLibrary{.backend = kCustomBackend, .find = stand_in}
                                    : KernelLibrary()};
  auto program = Program::load(file, libraries, heap_allocator());
  const auto labelled = [&](const Status& failure) {
    return Status(failure.code(), label, ": ", failure.message());
  };
  const Status loaded =
      program.ok() && options.verify == true ? program->verify_weights() : program.status();
  if (!loaded.ok()) return labelled(loaded);
  if (options.verify.has_value()) program->trust_weights();
  parts->program.emplace(std::move(*program));

  auto pool = ThreadPool::create(threads);
  if (!pool.ok()) return pool.status();
  parts->pool = std::move(*pool);

  if (const Status chosen = parts->choose_plan(device, libraries); !chosen.ok())
    return labelled(chosen);

  auto session = Session::create(*parts->program, heap_allocator(), *parts->pool,
                                 parts->device.get(), options.seed);
  if (!session.ok()) return labelled(session.status());
  session->set_cancel_check(options.cancel_check);
  parts->session.emplace(std::move(*session));
  return Model(std::move(parts));
}

Result<int> Model::default_method() const {
  int count = 0, last = 0;
  for (int index = 0; index < program().method_count(); ++index) {
    if (program().method_count() > 1 && program().method(index).name().starts_with('_')) continue;
    ++count;
    last = index;
  }
  if (count == 1) return last;
  return program().find_method("forward");
}

Status Model::run(std::span<const TensorView> inputs) {
  const Result<int> index = default_method();
  return index.ok() ? session().run(*index, inputs) : index.status();
}

Status Model::run(std::string_view method, std::span<const TensorView> inputs) {
  const Result<int> index = program().find_method(method);
  return index.ok() ? session().run(*index, inputs) : index.status();
}

std::span<const TensorView> Model::outputs() const { return parts_->session->outputs(); }
void Model::reset() { session().reset(); }
void Model::cancel() { session().cancel(); }
const Program& Model::program() const { return *parts_->program; }
Session& Model::session() { return *parts_->session; }
int Model::thread_count() const { return parts_->pool->thread_count(); }
std::string_view Model::isa() const { return parts_->isa; }

const DeviceInfo* Model::device() const {
  return parts_->device != nullptr ? &parts_->device->info() : nullptr;
}

std::string_view Model::fallback_reason() const { return parts_->fallback_reason.message(); }

DeviceCounters Model::device_counters() const {
  return parts_->device != nullptr ? parts_->device->counters() : DeviceCounters();
}

}  // namespace rushlight
