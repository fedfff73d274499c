#pragma once

#include "compiler/backends/backend.h"
#include "compiler/backends/delegate/partition.h"

namespace rushlight::delegate {

/// The plan that calls the delegate, with its reason on each step that stays on the CPU. Unless the
/// options leave it out, the plan that simulates the delegate comes with it.
LoweredProgram plan(Partitioned parts, const Delegate& delegate, Stages& stages);

}  // namespace rushlight::delegate
