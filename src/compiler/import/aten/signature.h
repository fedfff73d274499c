#pragma once

#include "compiler/import/aten/scope.h"

namespace rushlight::aten {

/// Adds a graph input for each of the caller's, binds its name in `scope`, and adds checks of the
/// relations between sizes and of the recorded guards. Returns the items, in order.
std::vector<Item> bind_user_inputs(const Program& program, Scope& scope);

}  // namespace rushlight::aten
