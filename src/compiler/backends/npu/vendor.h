// Hands a partition to the compiler of the NPU's maker.
#pragma once

#include "compiler/backends/delegate/partition.h"
#include "compiler/backends/npu/target.h"
#include "rushlight/compiler.h"

namespace rushlight::npu {

using delegate::Payload;

/// The vendor's compiler runs in a child process, because it may crash, hang or call exit.
class VendorCompiler {
 public:
  VendorCompiler(const Target& target, const NpuOptions& options);

  /// The payload is the TFLite model itself if that compiler is missing or turned off. Throws Error
  /// if it fails or times out.
  Payload compile(const network::Network& network);
  /// A warning if a partition was left uncompiled because the compiler is missing, or else empty.
  const std::string& note() const { return note_; }

 private:
  const Target& target_;
  const NpuOptions& options_;
  std::string note_;
};

/// These extract the payload from the TFLite model that each compiler writes. They throw Error
/// unless the whole model has become one call of the NPU.
Payload read_vela_output(const SharedBytes& model);
Payload read_neutron_output(const SharedBytes& model);

}  // namespace rushlight::npu
