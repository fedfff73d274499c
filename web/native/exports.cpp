// What JavaScript calls: web/src/runtime.ts. An instance of the module holds one model.
//
// A function that can fail returns an ErrorCode, and leaves the rest in `message`.
#include <cstdlib>

#include "base/arithmetic.h"
#include "browser.h"
#include "linkage.h"
#include "runtime/gpu/executor.h"
#include "rushlight/cpu.h"

namespace rushlight::web {
namespace {

class Heap final : public Allocator {
 public:
  void* allocate(size_t bytes) override {
    return std::aligned_alloc(kAlignment, round_up(bytes, kAlignment));
  }
  void release(void* memory, size_t /*bytes*/) override { std::free(memory); }
  bool reuses_memory() const override { return true; }
};

struct Instance {
  Heap heap;
  SerialExecutor thread;
  std::optional<Program> program;
  std::unique_ptr<gpu::Executor> device;
  std::optional<Session> session;
  std::vector<TensorView> inputs;
  std::vector<double> record;
  uint64_t seed = 0;
  Status latest;
};

Instance& self() {
  static auto* const kInstance = new Instance;
  return *kInstance;
}

int report(const Status& status) { return static_cast<int>((self().latest = status).code()); }

std::array<KernelLibrary, 2> libraries() { return {*cpu_kernels("portable"), reference_kernels()}; }

template <class T>
Status keep(Result<T> result, std::optional<T>& place) {
  if (result.ok()) place.emplace(std::move(*result));
  return result.status();
}

Status start_session() {
  Instance& model = self();
  return keep(
      Session::create(*model.program, model.heap, model.thread, model.device.get(), model.seed),
      model.session);
}

// Adds to the record, which JavaScript reads as one array.
void append(auto... numbers) { (self().record.push_back(static_cast<double>(numbers)), ...); }
uintptr_t address_of(const void* data) { return reinterpret_cast<uintptr_t>(data); }
void append_text(std::string_view text) { append(address_of(text.data()), text.size()); }

}  // namespace

/// Null if there is no room.
void* RUSHLIGHT_EXPORT(allocate)(double bytes) {
  constexpr double kMax = UINT32_MAX - 2 * kAlignment;
  return bytes < kMax ? self().heap.allocate(static_cast<size_t>(bytes) + 1) : nullptr;
}
void RUSHLIGHT_EXPORT(release)(void* memory) { std::free(memory); }
const char* RUSHLIGHT_EXPORT(message)() { return self().latest.message(); }

int RUSHLIGHT_EXPORT(load)(const std::byte* file, size_t bytes) {
  const Status loaded =
      keep(Program::load(MemoryFile({file, bytes}), libraries(), self().heap), self().program);
  if (!loaded.ok()) return report(loaded);
  self().program->trust_weights();
  return report(self().program->verify_weights());
}

void RUSHLIGHT_EXPORT(set_seed)(uint32_t high, uint32_t low) {
  self().seed = uint64_t{high} << 32 | low;
}

/// A text is its address and its length, and a list starts with its length.
const double* RUSHLIGHT_EXPORT(describe_program)() {
  const Program& program = *self().program;
  self().record.clear();
  append_text(program.device_backend());
  append(program.has_cpu_plan(), program.method_count());
  for (int m = 0; m < program.method_count(); ++m) {
    const MethodInfo method = program.method(m);
    append_text(method.name());
    append(method.input_count());
    for (int i = 0; i < method.input_count(); ++i) {
      const InputInfo input = method.input(i);
      append_text(input.name);
      append(input.dtype, input.is_mutated, input.rank);
      for (const DimInfo& dim : std::span(input.dims).first(input.rank))
        append(dim.min, dim.max, dim.example);
    }
  }
  return self().record.data();
}

int RUSHLIGHT_EXPORT(start_on_cpu)() {
  Instance& model = self();
  model.session.reset();
  model.device.reset();
  const Status loaded = keep(model.program->load_cpu_plan(libraries(), model.heap), model.program);
  return report(loaded.ok() ? start_session() : loaded);
}

int RUSHLIGHT_EXPORT(start_on_gpu)(DeviceClass kind, bool may_be_lavapipe, double buffer_bytes,
                                   double binding_bytes, int storage_buffers, int invocations,
                                   int shared_bytes, double groups) {
  const gpu::webgpu::Capacity capacity = {static_cast<int64_t>(buffer_bytes),
                                          static_cast<int64_t>(binding_bytes),
                                          storage_buffers,
                                          invocations,
                                          shared_bytes,
                                          static_cast<int64_t>(groups)};
  const gpu::webgpu::Description description = {.info = {.name = "the browser's GPU", .kind = kind},
                                                .capacity = capacity,
                                                .may_be_lavapipe = may_be_lavapipe,
                                                .is_asynchronous = true};
  auto device =
      gpu::Executor::create(*self().program, gpu::webgpu::make_driver(browser_api(), description));
  if (!device.ok()) return report(device.status());
  self().device = std::move(*device);
  return report(start_session());
}

void RUSHLIGHT_EXPORT(clear_inputs)() { self().inputs.clear(); }

/// `rank` is at most kMaxRank.
void RUSHLIGHT_EXPORT(add_input)(void* data, DType dtype, const int64_t* shape, size_t rank) {
  self().inputs.push_back(TensorView::dense(data, dtype, {shape, rank}));
}

int RUSHLIGHT_EXPORT(run)(int method) { return report(self().session->run(method, self().inputs)); }
bool RUSHLIGHT_EXPORT(is_suspended)() { return self().session->is_suspended(); }
int RUSHLIGHT_EXPORT(resume)() { return report(self().session->resume()); }

int RUSHLIGHT_EXPORT(reset)() {
  self().session->reset();
  return report({});
}

/// After the GPU has reported a failure.
void RUSHLIGHT_EXPORT(cancel)() {
  self().session->cancel();
  self().device->recover();
}

const double* RUSHLIGHT_EXPORT(describe_outputs)() {
  self().record.clear();
  append(self().session->outputs().size());
  for (const TensorView& output : self().session->outputs()) {
    append(address_of(output.data), output.dtype, output.rank);
    for (const int64_t size : output.shape()) append(size);
  }
  return self().record.data();
}

}  // namespace rushlight::web
