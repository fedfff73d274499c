// The preconditions of each op's kernels, as predicates. format/operands.h describes the ops.
//
// The interpreter has only made sure that each operand lies inside its memory. Sizes are registers,
// which a forged file can compute as it likes, so these run before every call.
#pragma once

#include "runtime/kernel.h"

namespace rushlight::contract {

#define RUSHLIGHT_DECLARE(name, Name, ...) bool name(const Op::Name& op);
RUSHLIGHT_KERNEL_OPS(RUSHLIGHT_DECLARE)
#undef RUSHLIGHT_DECLARE

/// Whether arithmetic on the operands' sizes and strides cannot overflow, and each output is
/// strided and not broadcast. The contracts above require it.
bool has_sane_operands(const Call& call);
Status broken(const Call& call);

template <class Operands>
Operands operands_of(bool (*contract)(const Operands&));
template <auto kContract>
using OperandsOf = decltype(operands_of(kContract));

template <class Operands>
bool holds(bool (*contract)(const Operands&), const Operands& op, const Call& call) {
  return op.read.is_exact() && has_sane_operands(call) && contract(op);
}

/// The entry point that a kernel library lists. It checks the contract and then calls `kRun`.
template <auto kRun, auto kContract>
Status checked(const Call& call) {
  const OperandsOf<kContract> op{call};
  return holds(kContract, op, call) ? kRun(op) : broken(call);
}

}  // namespace rushlight::contract
