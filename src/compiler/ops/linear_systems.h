// LU factors and triangular solves, of float32 or float64. format/operands.h defines them.
//
// Their decompositions unroll the elimination into elementwise steps on the whole batch, so they
// exist only for small matrices of a fixed size.
#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

extern const OpDef kLu;
extern const OpDef kTriangularSolve;

Value lu(Value a);

struct Triangle {
  bool is_upper;
  bool has_unit_diagonal;
};
/// Leading dimensions broadcast. `pivots` may be null.
Value triangular_solve(Value a, Triangle triangle, Value b, Value pivots = {});

}  // namespace rushlight
