// One term of an expression, applied to a run of elements.
#pragma once

#include <cstdint>

#include "format/expression.h"
#include "runtime/cpu/simd/target.h"

RUSHLIGHT_BEGIN_ISA

/// The dtype of the elements of a run of `dtype`. A bool is held as 0 or 1.
constexpr DType held_as(DType dtype) {
  using enum DType;
  if (dtype == kBool || dtype == kF16 || dtype == kBF16) return kF32;
  return dtype == kU8 || dtype == kI16 ? kI32 : dtype;
}

/// Long enough to amortize each term's dispatch, and short enough for a dozen to stay cached.
inline constexpr int64_t kTileSize = 512;

/// A term without its operands. `operand_type` is the first one's.
struct Operation {
  ScalarOp op;
  DType dtype;
  DType operand_type;
};

/// Of up to kTileSize elements.
struct Runs {
  const void* operands[4];  ///< The unused ones are null or valid.
  void* result;             ///< May be the same as an operand of its dtype.
  int64_t count;
  Operation operation = {};
  uint8_t uniform = 0;  ///< A bit for each operand that is known to repeat one value.
};

/// Returns false on an integer division by zero.
using TermLoop = bool (*)(const Runs& runs);

/// For any op but a leaf.
TermLoop loop_for(const Operation& operation);

// Two float32 terms in one pass, with the same results.
/// a * b + c.
bool multiply_and_add(const Runs& runs);
/// where(a < b, c, d).
bool select_if_less(const Runs& runs);
/// where(0 < a, a, a * b).
bool scale_unless_positive(const Runs& runs);

/// Applies a float32 op of one operand to rows that are `stride` apart.
void apply_in_place(ScalarOp op, float* values, int64_t stride, int64_t rows, int64_t columns);

RUSHLIGHT_END_ISA
