// Splits a program between the CPU and a device with its own memory. Delegates use outline.h.
#pragma once

#include "compiler/ir/module.h"
#include "compiler/partition/sides.h"

namespace rushlight {

/// Returns equivalent graphs in which the device's nodes form as few partitions as their
/// dependencies allow, with `transfer` nodes between the sides. It fills in `sides` for them.
///
/// With `weighs_transfers`, work stays on the CPU if moving its tensors would cost more than the
/// device saves. It takes time linear in the nodes and edges.
Module partition(const Module& module, bool weighs_transfers, Sides& sides);

}  // namespace rushlight
