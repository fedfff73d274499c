#pragma once

#include "compiler/ir/module.h"

namespace rushlight {

/// Gives layers whose weights have equal elements one constant, so that it is rounded once and in
/// one way. Methods that were saved apart, or that each folded a factor into a weight, have copies,
/// and so has a head that is tied to a half-width table.
void share_equal_weights(Module& module);

}  // namespace rushlight
