#include "sharing.h"

#include <memory>

#include "frontend/errors.h"
#include "interrupts.h"
#include "os/threads.h"

namespace rushlight::python {

ModelOptions model_options(const LoadOptions& given, std::span<const CustomOp> ops) {
  const auto& [threads, isa, device, verify, seed] = given;
  return {.threads = threads,
          .isa = isa,
          .device = device,
          .verify = verify,
          .ops = ops,
          .seed = seed,
          .cancel_check = {is_interrupted}};
}

Model open_model(const Source& source, const ModelOptions& options) {
  const auto* image = std::get_if<SharedBytes>(&source);
  return value_of(image != nullptr
                      ? Model::from_memory(image->bytes, options)
                      : Model::open(std::get<std::filesystem::path>(source).c_str(), options));
}

Turns::Turns(const Model& model) : uses_gpu_(model.device() != nullptr), forks_(os::fork_count()) {}

void Turns::take(const std::function<void()>& work) {
  check_after_fork();
  if (holder_ == std::this_thread::get_id())
    fail("a callback or a custom op's kernel cannot use the model that is calling it");
  interruptibly([&] {
    std::unique_lock lock(mutex_, std::try_to_lock);
    while (!lock && !lock.try_lock_for(std::chrono::milliseconds(50))) {
      if (is_interrupted()) return;
    }
    const auto give_up = [](Turns* turns) { turns->holder_ = std::thread::id(); };
    const std::unique_ptr<Turns, decltype(give_up)> turn(this);
    holder_ = std::this_thread::get_id();
    work();
  });
}

// A fork may have copied the mutex while a thread that the child lacks held it.
void Turns::check_after_fork() {
  if (forks_ == os::fork_count()) return;
  if (uses_gpu_) fail("a GPU does not survive a fork; load the model again");
  if (!std::unique_lock(mutex_, std::try_to_lock))
    fail("the process was forked in the middle of a call of this model; load it again");
  forks_ = os::fork_count();
}

}  // namespace rushlight::python
