// States that take memory only as they fill, as a KV cache does.
#pragma once

#include "compiler/ir/module.h"

namespace rushlight {

/// Finds each state that starts as zeros, and that all methods only slice and update along one
/// dimension, up to where their sizes say. That dimension's size becomes a symbol, which is bound
/// to the rows that the state holds once it has grown to those slices.
Module with_growing_states(Module module);

}  // namespace rushlight
