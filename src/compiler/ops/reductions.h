// Ops that reduce along dimensions. Reduced dimensions stay, with size 1.
#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

extern const OpDef kReduce;
/// Only `fuse_reductions` makes it, for the backends that do not decompose it.
extern const OpDef kMapReduce;
extern const OpDef kArgReduce;
extern const OpDef kScan;

// Half-width floats are computed in float32 and rounded back.
Value reduce(Combiner combiner, Value x, Dims dims);
/// The maximum along `dim`, or `lowest` where that has size 0. No element may be below `lowest`.
Value max_or(double lowest, Value x, int dim);
Value arg_reduce(Combiner combiner, Value x, int dim);
Value scan(Combiner combiner, Value x, int dim);

}  // namespace rushlight
