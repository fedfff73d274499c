// What firmware implements to run a program's NPU partitions. docs/npu.md is the guide.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "rushlight/program.h"

namespace rushlight {

/// One partition to run. Each run of bytes is aligned to kAlignment.
struct NpuJob {
  std::string_view target;  ///< Such as "ethos-u55-128".
  /// Whose compiler made the payload: "vela" or "neutron". With "tflite" none did, and `code` is a
  /// TFLite model.
  std::string_view format;
  std::span<const std::byte> code;  ///< Vela's command stream, or Neutron's microcode.
  std::span<const std::byte> weights;
  std::span<const std::byte> kernels;  ///< Only Neutron has these.
  std::span<std::byte> scratch;
  /// Row-major int8. Images have their channels last.
  std::span<const TensorView> inputs;
  std::span<const TensorView> outputs;
  /// For "vela": where in `scratch` the commands expect each input, and then leave each output.
  std::span<const int64_t> offsets;
};

class NpuDriver {
 public:
  /// Asked at load.
  virtual bool accepts(std::string_view target, std::string_view format) const = 0;
  /// Returns once the outputs are written.
  virtual Status run(const NpuJob& job) = 0;

 protected:
  ~NpuDriver() = default;
};

/// For Program::load. `driver` must outlive the program. Model takes one in its options.
KernelLibrary npu_kernels(NpuDriver& driver);

}  // namespace rushlight
