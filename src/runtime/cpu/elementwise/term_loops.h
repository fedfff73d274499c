// One term of an expression, applied to a run of elements.
//
// A run holds floats if its dtype is a float or bool (as 0 or 1), int8s if it is int8, and
// otherwise int64s.
#pragma once

#include <cstdint>

#include "format/expression.h"
#include "runtime/cpu/simd/target.h"

RUSHLIGHT_BEGIN_ISA

constexpr bool is_held_as_float(DType dtype) { return is_float(dtype) || dtype == DType::kBool; }

/// Long enough to amortize each term's dispatch, and short enough for a dozen to stay cached.
inline constexpr int64_t kTileSize = 512;

struct Runs {
  const void* operands[3];  ///< The unused ones are null or valid.
  void* result;             ///< May be the same as an operand of its dtype.
  int64_t count;
  bool has_uniform_parameters = false;  ///< The second and third operands each repeat one value.
};

/// `term` is not a leaf, its first operand is of `operand_type`, and the runs fit in a tile.
/// Returns false on an integer division by zero.
bool apply_term(const Term& term, DType operand_type, const Runs& runs);

/// Applies a float32 op of one operand to rows that are `stride` apart.
void apply_in_place(ScalarOp op, float* values, int64_t stride, int64_t rows, int64_t columns);

RUSHLIGHT_END_ISA
