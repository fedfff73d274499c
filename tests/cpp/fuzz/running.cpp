// Runs whatever loads, on every instruction set in turn, with little memory and little time.
#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstring>
#include <vector>

#include <sys/time.h>

#include "base/checksum.h"
#include "format/header.h"
#include "frontend/description.h"
#include "fuzz/targets.h"
#include "runtime/kernel.h"
#include "rushlight/cpu.h"
#include "rushlight/host.h"
#include "rushlight/session.h"

namespace rushlight::fuzz {
namespace {

constexpr size_t kMaxBytes = size_t{4} << 20;
constexpr double kMaxWork = 4e6;

class SmallHeap final : public Allocator {
 public:
  void* allocate(size_t bytes) override {
    void* memory =
        bytes <= kMaxBytes && held_ <= 4 * kMaxBytes ? heap_allocator().allocate(bytes) : nullptr;
    if (memory == nullptr) return nullptr;
    held_ += bytes;
    return std::memset(memory, 1, bytes);
  }
  void release(void* memory, size_t bytes) override {
    held_ -= bytes;
    heap_allocator().release(memory, bytes);
  }

 private:
  size_t held_ = 0;
};

// A file may ask for any amount of work, so a step that could be long is refused.
Status run_if_short(const Call& call) {
  double largest = 1;
  for (const TensorView& input : call.inputs) {
    double count = 1;
    for (const int64_t size : input.shape())
      count *= static_cast<double>(std::max<int64_t>(size, 1));
    largest = std::max(largest, count);
  }
  if (call.kernel->op.ends_with("pool")) {
    for (const int64_t number : call.integers) largest = std::max(largest, std::pow(number, 3));
  }
  const auto results = static_cast<double>(call.outputs[0].element_count());
  if (largest > 1e5 || largest * std::sqrt(results) > kMaxWork / 8)
    return Status(ErrorCode::kCancelled);
  Call inner = call;
  inner.kernel = static_cast<const Kernel*>(call.kernel->context);
  return inner.kernel->run(inner);
}

KernelLibrary limited(const KernelLibrary& library) {
  return {library.backend, library.kernels, library.count,
          [](const KernelLibrary& own, std::string_view name) {
            const std::span all(own.kernels, own.count);
            const auto found = std::ranges::find(all, name, &Kernel::name);
            return found == all.end() ? Kernel() : Kernel{name, found->op, run_if_short, &*found};
          }};
}

Session* running = nullptr;

// Ends loops that never would. Cancelling only sets a flag, as a signal's handler may.
void with_alarm(Session& session, const auto& work) {
  const auto set_timer = [](int microseconds) {
    const itimerval timer = {{0, microseconds}, {0, microseconds}};
    setitimer(ITIMER_VIRTUAL, &timer, nullptr);
  };
  running = &session;
  std::signal(SIGVTALRM, [](int) { running->cancel(); });
  set_timer(20'000);
  work();
  set_timer(0);
}

void call(Session& session, const MethodInfo& method, int index) {
  std::vector<std::vector<uint64_t>> memory;
  std::vector<TensorView> inputs;
  for (int i = 0; i < method.input_count(); ++i) {
    const InputInfo input = method.input(i);
    std::vector<int64_t> shape;
    double count = 1;
    for (const DimInfo& dim : std::span(input.dims).first(input.rank)) {
      count *= static_cast<double>(std::max<int64_t>(shape.emplace_back(dim.example), 1));
      if (dim.example < 0 || count > 1e5) return;
    }
    const auto bytes = static_cast<size_t>(count) * size_of(input.dtype);
    inputs.push_back(
        TensorView::dense(memory.emplace_back((bytes + 7) / 8).data(), input.dtype, shape));
  }
  with_alarm(session, [&] { static_cast<void>(session.run(index, inputs)); });
  for (const TensorView& output : session.outputs()) {
    if (output.element_count() > 0)
      checksum({output.as<std::byte>(),
                static_cast<size_t>(output.element_count() * size_of(output.dtype))});
  }
}

}  // namespace

bool run_program(std::string_view file) {
  FileHeader header;
  Block memory(heap_allocator());
  if (file.size() < sizeof(header) || !memory.reserve(file.size())) return false;
  const std::span bytes(memory.data(), file.size());
  std::memcpy(bytes.data(), file.data(), file.size());
  std::memcpy(&header, file.data(), sizeof(header));
  if (header.program_size <= file.size() - sizeof(header))
    header.program_checksum = checksum(bytes.subspan(sizeof(header), header.program_size));
  std::memcpy(bytes.data(), &header, sizeof(header));

  for (const std::string_view isa : available_isas()) {
    SmallHeap heap;
    SerialExecutor executor;
    const std::array libraries = {limited(*cpu_kernels(isa)), limited(reference_kernels())};
    const auto first = Program::load(MemoryFile(bytes), libraries, heap);
    if (!first.ok()) return false;
    if (isa == available_isas().back()) {
      json_members(*first);
      static_cast<void>(first->verify_weights());
    }
    const auto program = first->load_cpu_plan(libraries, heap);
    if (!program.ok()) return false;
    auto session = Session::create(*program, heap, executor);
    if (!session.ok()) return false;
    for (int i = 0; i < std::min(program->method_count(), 3); ++i)
      call(*session, program->method(i), i);
  }
  return true;
}

}  // namespace rushlight::fuzz
