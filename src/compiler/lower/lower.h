#pragma once

#include <functional>

#include "compiler/lower/lowered.h"
#include "compiler/partition/kernel_selector.h"

namespace rushlight {

struct LoweringTarget {
  const KernelSelector* kernels = nullptr;
  /// For a device. If false, all that it can run is put there, however small.
  bool weighs_transfers = true;
  /// For a device: generates the code of each of its steps.
  std::function<void(LoweredProgram& program)> generate_code;
};

/// Turns each method's graph into kernel calls. Views become strides, and a copy is made only
/// where a kernel or an output cannot take the strides that it would get. Working memory is not
/// yet planned.
LoweredProgram lower(const Module& module, const LoweringTarget& target);

}  // namespace rushlight
