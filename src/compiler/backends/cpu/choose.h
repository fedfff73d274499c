#pragma once

#include "compiler/partition/kernel_selector.h"

namespace rushlight {

extern const KernelSelector kCpuKernels;

/// The estimate of the kernel that would run `node` at the example's sizes, or 0 if there is none.
double cpu_cycles(const Node& node);

}  // namespace rushlight
