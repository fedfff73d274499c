#include "runtime/cpu/simd/kernels.h"

namespace rushlight::cpu::RUSHLIGHT_ISA {

constinit const VectorKernels kKernels = {
    kLanes,
    count_micro_kernels,
#define RUSHLIGHT_VECTOR_KERNEL(name, ...) name,
#define RUSHLIGHT_SCALAR_KERNEL(...)
#include "format/cpu_kernels.inc"
};

}  // namespace rushlight::cpu::RUSHLIGHT_ISA
