#pragma once

#include "compiler/import/aten/op_table.h"

namespace rushlight::aten {

/// Translates one node by its row, and does what its variant adds: writing back, or copying. Each
/// tensor result is held to the dtype and example shape that PyTorch recorded for it.
std::vector<Item> invoke(Scope& scope, const Node& node);

}  // namespace rushlight::aten
