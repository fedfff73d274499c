// For tests that choose how the GPU is opened.
#pragma once

#include "gpu/support.h"
#include "os/library.h"
#include "runtime/gpu/drivers.h"
#include "runtime/gpu/executor.h"
#include "rushlight/host.h"

namespace rushlight::testing {

template <class T>
T value_of(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().message());
  return std::move(*result);
}

/// Those that ctest chose, for a test to change.
inline gpu::Settings default_settings() { return value_of(gpu::settings_from_environment()); }

/// Like Runner, on a GPU that is opened with the test's own settings.
class GpuRunner {
 public:
  GpuRunner(SharedBytes file, const gpu::Settings& settings)
      : file_(std::move(file)),
        program_(value_of(Program::load(MemoryFile(file_.bytes), libraries_, heap_allocator()))),
        device_(value_of(gpu::Executor::create(
            program_, value_of(gpu::open_driver(program_.device_backend(), device(), settings)),
            settings))),
        session_(value_of(Session::create(program_, heap_allocator(), thread_, device_.get()))) {}

  Session& session() { return session_; }
  std::string failure(const std::vector<TensorView>& inputs) {
    return session_.run(0, inputs).message();
  }
  Outputs run(const std::vector<TensorView>& inputs) {
    if (const std::string message = failure(inputs); !message.empty())
      throw std::runtime_error(message);
    return elements_of(session_.outputs());
  }

 private:
  static const char* device() {
    const char* name = std::getenv("RUSHLIGHT_DEVICE");
    return name != nullptr ? name : "";
  }

  SharedBytes file_;
  std::array<KernelLibrary, 1> libraries_ = {reference_kernels()};
  SerialExecutor thread_;
  Program program_;
  std::unique_ptr<gpu::Executor> device_;
  Session session_;
};

/// Has one of the faulty libraries make this trouble for as long as it lives.
class Trouble {
 public:
  Trouble(const char* library, const char* name)
      : chosen_(static_cast<const char**>(
            value_of(os::Library::open(library, "trouble")).find("trouble"))),
        before_(std::exchange(*chosen_, name)) {}
  Trouble(const Trouble&) = delete;
  Trouble& operator=(const Trouble&) = delete;
  ~Trouble() { *chosen_ = before_; }

 private:
  const char** chosen_;
  const char* before_;
};

}  // namespace rushlight::testing
