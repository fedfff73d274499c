// Rough times in nanoseconds at the example sizes, for a phone or a laptop. They only have to tell
// work that is worth a trip to the device from work that is not.
#pragma once

#include "compiler/ir/graph.h"

namespace rushlight {

/// Waking the device and waiting for it.
inline constexpr double kSubmissionTime = 100'000;

double transfer_time(Value value);
/// How much sooner the device finishes a node than the CPU does. It may be negative.
double time_saved(const Node& node);

}  // namespace rushlight
