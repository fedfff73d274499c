// Hands a partition to the compiler of the NPU's maker.
#pragma once

#include "compiler/backends/delegate/partition.h"
#include "compiler/backends/npu/target.h"
#include "rushlight/compiler.h"

namespace rushlight::npu {

using delegate::Payload;

/// It runs in a child process, as it may crash, hang or end its process.
class VendorCompiler {
 public:
  VendorCompiler(const Target& target, const NpuOptions& options);

  /// The TFLite model itself if that compiler is not installed or not wanted. Throws Error if it
  /// fails or runs out of time.
  Payload compile(const network::Network& network);
  /// Says so if a partition was left uncompiled because it is not installed. Otherwise empty.
  const std::string& note() const { return note_; }

 private:
  const Target& target_;
  const NpuOptions& options_;
  std::string note_;
};

/// From the TFLite models that the two compilers write. These throw Error unless all of the model
/// has become one call of the NPU.
Payload read_vela_output(const SharedBytes& model);
Payload read_neutron_output(const SharedBytes& model);

}  // namespace rushlight::npu
