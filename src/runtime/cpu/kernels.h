// The plan function of each row of format/cpu_kernels.inc.
#pragma once

#include "runtime/contracts/contracts.h"
#include "runtime/cpu/step.h"

namespace rushlight::cpu {

template <auto kContract>
using PlanFunction = Step&(const contract::OperandsOf<kContract>& op, Planner& planner);

#define RUSHLIGHT_VECTOR_KERNEL(...)
#define RUSHLIGHT_SCALAR_KERNEL(name, op, ...) PlanFunction<contract::op> name;
#include "format/cpu_kernels.inc"

/// Those that are compiled for each width of vector.
struct VectorKernels {
  int64_t lanes;
  size_t (*count_micro_kernels)();
#define RUSHLIGHT_VECTOR_KERNEL(name, op, ...) PlanFunction<contract::op>* name;
#define RUSHLIGHT_SCALAR_KERNEL(...)
#include "format/cpu_kernels.inc"
};

/// Null unless `isa` is one of available_isas().
const VectorKernels* vector_kernels(std::string_view isa);

// clang-format off
namespace avx512 { extern const VectorKernels kKernels; }
namespace avx2 { extern const VectorKernels kKernels; }
namespace neon { extern const VectorKernels kKernels; }
namespace portable { extern const VectorKernels kKernels; }
// clang-format on

}  // namespace rushlight::cpu
