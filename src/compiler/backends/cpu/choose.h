#pragma once

#include "compiler/partition/kernel_selector.h"

namespace rushlight {

extern const KernelSelector kCpuKernels;

}  // namespace rushlight
