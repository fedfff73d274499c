// Makes a TermLoop of a function of scalars.
#pragma once

#include <algorithm>

#include "runtime/cpu/elementwise/term_loops.h"

RUSHLIGHT_BEGIN_ISA

/// The bytes in an element of each operand, or 0, and then of the result.
struct ElementSizes {
  uint8_t operands[3];
  uint8_t result;
};

/// Runs `loop` on the elements from `done` on, in copies that are padded to `step`.
bool finish_runs(TermLoop loop, const Runs& runs, int64_t done, int64_t step, ElementSizes sizes);

/// The compiler vectorizes this loop. It covers only whole vectors, which keeps it small, and all
/// loops share the code for the rest.
template <class From, class To, class Function, class First = From>
bool each(const Runs& runs) {
  constexpr Function kFunction;
  constexpr int kArity = requires(First x) { kFunction(x); }      ? 1
                         : requires(First x) { kFunction(x, x); } ? 2
                                                                  : 3;
  constexpr int64_t kStep = kLanes * sizeof(float) / std::min(sizeof(First), sizeof(To));
  const auto* a = static_cast<const First*>(runs.operands[0]);
  const auto* b = static_cast<const From*>(runs.operands[1]);
  const auto* c = static_cast<const From*>(runs.operands[2]);
  auto* result = static_cast<To*>(runs.result);
  const int64_t whole = runs.count & -kStep;
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (int64_t i = 0; i < whole; ++i) {
    if constexpr (kArity == 1) {
      result[i] = static_cast<To>(kFunction(a[i]));  // NOLINT(*-signed-char-misuse): it is signed.
    } else if constexpr (kArity == 2) {
      result[i] = static_cast<To>(kFunction(a[i], b[i]));
    } else {
      result[i] = static_cast<To>(kFunction(a[i], b[i], c[i]));
    }
  }
  constexpr ElementSizes kSizes = {
      {sizeof(First), kArity > 1 ? sizeof(From) : 0, kArity > 2 ? sizeof(From) : 0}, sizeof(To)};
  return whole == runs.count ||
         finish_runs(each<From, To, Function, First>, runs, whole, kStep, kSizes);
}

/// `First` is the type of the first operand, if that differs.
template <class From, class To, class First = From, class Function>
TermLoop loop_of(Function /*function*/) {
  return each<From, To, Function, First>;
}

RUSHLIGHT_END_ISA
