// The drivers of a model's partitions: the app's for an NPU, and the plug-ins that it names.
#pragma once

#include <array>

#include "runtime/delegate/plugins.h"
#include "runtime/kernel.h"

namespace rushlight {

/// A kernel that lets a file load without the real one, and fails if it is called.
Kernel stand_in(const KernelLibrary& library, std::string_view name);

/// It must stay at its address, and be destroyed before the model's file.
class Delegates {
 public:
  /// `npu` may be null.
  Status open(NpuDriver* npu, std::span<const char* const> plugins, int threads);

  /// For Program::load, in this order. A partition with no driver gets a stand-in.
  std::array<KernelLibrary, 3> libraries();

  /// After loading, a failure if a partition has no driver. It is worded as the reason to use the
  /// plan for the CPU, if the file has one.
  Status check_drivers(bool has_cpu_plan) const;

 private:
  KernelLibrary stand_ins(std::string_view backend);

  NpuDriver* npu_ = nullptr;
  Plugins plugins_;
  // Of a kernel that got a stand-in, or empty.
  std::string_view missing_backend_;
  std::string_view missing_name_;
};

}  // namespace rushlight
