// Data-dependent control flow: sizes read from tensors, branches and loops.
#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

/// Binds a symbol to the one element of an integer or bool tensor. Nothing checks the symbol's
/// range, so it must hold by construction. Attributes: symbol.
extern const OpDef kItem;

/// Runs the first region if the condition is not 0, else the second. Both take the node's inputs
/// and give its outputs. Attributes: condition.
extern const OpDef kIf;

/// Runs the second region for as long as the first gives true. Both take all the node's inputs.
/// The second gives new values for the leading ones, which in the end are the node's outputs.
extern const OpDef kWhile;

}  // namespace rushlight
