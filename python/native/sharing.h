// What a model, a generator and a transcriber all need, to be shared by Python's threads.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <tuple>
#include <variant>

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>

#include "bindings.h"
#include "rushlight/model.h"
#include "rushlight/shared.h"

namespace rushlight::python {

/// It must outlive the model that is opened from it.
using Source = std::variant<SharedBytes, std::filesystem::path>;

/// The threads, instruction set, device, verify and seed of ModelOptions.
using LoadOptions =
    std::tuple<int, std::string, std::string, std::optional<bool>, std::optional<uint64_t>>;

/// The result points into both arguments, and lets Ctrl-C cancel a call.
ModelOptions model_options(const LoadOptions& given, std::span<const CustomOp> ops = {});

Model open_model(const Source& source, const ModelOptions& options);

/// Lets one thread at a time use a model. No thread waits for this lock while holding the GIL, so
/// threads cannot deadlock.
class Turns {
 public:
  explicit Turns(const Model& model);

  /// Requires the GIL, and does `work` interruptibly. Throws Error where it could wait for ever.
  void take(const std::function<void()>& work);

 private:
  void check_after_fork();

  bool uses_gpu_;
  int forks_;
  std::timed_mutex mutex_;
  std::atomic<std::thread::id> holder_;
};

}  // namespace rushlight::python
