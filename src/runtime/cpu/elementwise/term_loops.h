// One term of an expression, applied to a run of elements.
#pragma once

#include <cstdint>

#include "format/expression.h"
#include "runtime/cpu/simd/vector.h"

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

/// Where the next tile lies, in some of the tensors whose elements are adjacent floats. A slow loop
/// fetches it bit by bit, since the hardware runs only a little ahead of the last access.
struct NextTile {
  static constexpr int kMaxCount = 3;

  uintptr_t starts[kMaxCount];
  int count = 0;

  RUSHLIGHT_INLINE void fetch(int64_t element) const {
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kMaxCount; ++i) {
      if (i < count) prefetch(starts[i] + element * sizeof(float));
    }
  }
};
inline constexpr NextTile kNoNextTile = {};

/// Of up to kTileSize elements, unless the loop `takes_any_count`.
struct Runs {
  const void* operands[4];  ///< The unused ones are null or valid.
  void* result;             ///< May be the same as an operand of its dtype.
  int64_t count;
  Operation operation = {};
  uint8_t uniform = 0;  ///< A bit for each operand that is known to repeat one value.
  const NextTile* next = &kNoNextTile;
};

/// Returns false on an integer division by zero.
using TermLoop = bool (*)(const Runs& runs);

/// For any op but a leaf.
TermLoop loop_for(const Operation& operation);
/// The same, for a result that goes through `narrowing_of` its dtype before anything reads it.
TermLoop loop_before_narrowing(const Operation& operation);

/// False for the loops that keep a copy of a run. Of the others, those from two operands to float32
/// read only the first vector of a uniform one.
bool takes_any_count(TermLoop loop);

// Two float32 terms in one pass, with the same results.
/// a * b + c.
bool multiply_and_add(const Runs& runs);
/// where(a < b, c, d).
bool select_if_less(const Runs& runs);
/// where(0 < a, a, a * b).
bool scale_unless_positive(const Runs& runs);

/// For the commonest ops of two half-width tensors, a loop from their elements to those of the
/// result. Otherwise null.
TermLoop half_loop(ScalarOp op, DType dtype);

/// Applies a float32 op of one operand to rows that are `stride` apart.
void apply_in_place(ScalarOp op, float* values, int64_t stride, int64_t rows, int64_t columns);

RUSHLIGHT_END_ISA
