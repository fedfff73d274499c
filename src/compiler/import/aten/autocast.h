// torch.autocast. An export records the dtype of each result in such a region, but not the casts
// of the arguments that led to it.
#pragma once

#include "compiler/import/aten/scope.h"

namespace rushlight::aten {

/// A scope in which the node's arguments are cast as autocast did it. None if it cast nothing.
std::optional<Scope> with_autocast_arguments(const Scope& scope, const Node& node);

}  // namespace rushlight::aten
