// Runs tests/data/pt2-versions' model as firmware would: static memory, one thread, no heap.
#include <cmath>
#include <cstring>

#include <fcntl.h>
#include <unistd.h>

#include "rushlight/session.h"

namespace {

alignas(rushlight::kAlignment) std::byte flash[16 << 10];
std::byte ram[16 << 10];

// Eager PyTorch's result for "batch1" of that folder's inputs.npz.
constexpr float kExpected[] = {-0.30257869F, 0.34991857F, 0.45298332F, -0.49624786F};

int complain(const char* message) {
  return write(STDERR_FILENO, message, std::strlen(message)) < 0 ? 2 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace rushlight;
  const ssize_t size = argc == 2 ? read(open(argv[1], O_RDONLY), flash, sizeof(flash)) : -1;
  if (size < 0) return complain("expected the path of a .rush file");

  FixedAllocator allocator(ram);
  SerialExecutor executor;
  const KernelLibrary kernels = reference_kernels();
  const auto program =
      Program::load(MemoryFile({flash, static_cast<size_t>(size)}), {&kernels, 1}, allocator);
  if (!program.ok()) return complain(program.status().message());
  auto session = Session::create(*program, allocator, executor);
  if (!session.ok()) return complain(session.status().message());

  float image[72];
  for (int i = 0; i < 72; ++i)
    image[i] = static_cast<float>((i * i * 3 + i * 7 + 11) % 31 - 15) / 8;
  const TensorView input = TensorView::dense(image, DType::kF32, {1, 2, 6, 6});
  if (const Status status = session->run(0, {&input, 1}); !status.ok())
    return complain(status.message());
  for (int i = 0; i < 4; ++i) {
    const float error = std::abs(session->outputs()[0].as<float>()[i] - kExpected[i]);
    if (!(error < 1e-6F)) return complain("the result differs from eager's");
  }
  return 0;
}
