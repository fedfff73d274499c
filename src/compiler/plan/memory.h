#pragma once

#include "compiler/lower/lowered.h"

namespace rushlight {

/// Gives each buffer of working memory an arena and an offset, and adds the statements that reserve
/// the arenas.
///
/// Buffers whose sizes follow from the inputs share one arena. Those that must wait for a size read
/// from data go in an arena of that read, so no size is ever capped or guessed. On the device
/// a buffer gets a slot, which is a memory of its own, in the same way.
void plan_memory(LoweredMethod& method);

}  // namespace rushlight
