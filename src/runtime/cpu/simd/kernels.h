// The plan functions of the vector kernels, for the instruction set that is being compiled.
#pragma once

#include "runtime/cpu/kernels.h"
#include "runtime/cpu/simd/target.h"

RUSHLIGHT_BEGIN_ISA

#define RUSHLIGHT_VECTOR_KERNEL(name, op, ...) \
  Step& name(const contract::OperandsOf<contract::op>& operands, Planner& planner);
#define RUSHLIGHT_SCALAR_KERNEL(...)
#include "format/cpu_kernels.inc"

size_t count_micro_kernels();

RUSHLIGHT_END_ISA
