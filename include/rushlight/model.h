// The short way to run a `.rush` file on an operating system:
//
//   auto model = rushlight::Model::open("model.rush");
//   if (!model.ok()) return fail(model.status().message());
//   auto input = rushlight::TensorView::dense(pixels, rushlight::DType::kF32, {1, 3, 224, 224});
//   if (auto status = model->run({&input, 1}); !status.ok()) return fail(status.message());
//   const float* logits = model->outputs()[0].as<float>();
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "rushlight/custom.h"
#include "rushlight/gpu.h"
#include "rushlight/npu.h"
#include "rushlight/session.h"

namespace rushlight {

/// The environment's RUSHLIGHT_ISA, or else the fastest of available_isas().
std::string_view default_isa();

struct ModelOptions {
  /// 0 for as many as the process may use.
  int threads = 0;
  /// One of available_isas(). If empty, default_isa().
  std::string_view isa;
  /// For a file with steps on the GPU: a position in available_devices(), or part of a name. If
  /// empty, the environment's RUSHLIGHT_DEVICE, or else the first. With kNoDevice, any file can be
  /// inspected, even if what it needs to run is missing. kCpu picks its plan for the CPU.
  std::string_view device;
  /// By default each weight is compared with its checksum in the first call that reads it. True
  /// compares them all at load, which reads the whole file, and false compares none.
  std::optional<bool> verify;
  /// The model's custom ops. The list is copied.
  std::span<const CustomOp> ops;
  /// It must outlive the model. Without one, a file's NPU is simulated.
  NpuDriver* npu = nullptr;
  /// Kernels that take the place of the built-in ones of their names.
  KernelLibrary replacements;
  /// Fixes the random operators. By default each load draws its own.
  std::optional<uint64_t> seed;
  CancelCheck cancel_check;
  /// The paths of the plug-ins that the model may use. No other library is loaded for it, and one
  /// that the file needs and that is not here is simulated.
  std::vector<const char*> plugins;

  static constexpr std::string_view kNoDevice = "none";
  static constexpr std::string_view kCpu = "cpu";
};

/// A file, its program, a thread pool and a session, owned together. One call at a time.
class Model {
 public:
  /// Maps the file. A fault in it is reported with the path.
  static Result<Model> open(const char* path, const ModelOptions& options = {});
  /// Uses `bytes` in place: they must be aligned to kAlignment and outlive the model.
  static Result<Model> from_memory(std::span<const std::byte> bytes,
                                   const ModelOptions& options = {});

  Model(Model&& other) noexcept;
  Model& operator=(Model&& other) noexcept;
  ~Model();

  /// Runs "forward", or the only method there is.
  Status run(std::span<const TensorView> inputs);
  Status run(std::string_view method, std::span<const TensorView> inputs);
  /// Valid until the next call.
  std::span<const TensorView> outputs() const;
  void reset();
  /// As Session::cancel.
  void cancel();

  /// The index of "forward" or of the only method; otherwise an error that lists the methods.
  /// Helpers, whose names start with an underscore, do not count beside another.
  Result<int> default_method() const;
  const Program& program() const;
  Session& session();
  int thread_count() const;
  std::string_view isa() const;
  /// Null unless the model uses a GPU.
  const DeviceInfo* device() const;
  /// Why the plan for the CPU took the place of a GPU's, an NPU's or a plug-in's, or empty.
  std::string_view fallback_reason() const;
  DeviceCounters device_counters() const;

 private:
  struct Parts;
  explicit Model(std::unique_ptr<Parts> parts);
  static Result<Model> assemble(std::unique_ptr<Parts> parts, const File& file,
                                std::string_view label, const ModelOptions& options);

  std::unique_ptr<Parts> parts_;
};

}  // namespace rushlight
