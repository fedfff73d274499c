#pragma once

#include "compiler/lower/lowered.h"

namespace rushlight {

/// Assigns each buffer of working memory an arena and an offset, and adds the statements that
/// reserve the arenas.
///
/// Buffers whose sizes follow from the inputs' share one arena. A buffer with a data-dependent size
/// goes in an arena that is reserved after that size is read, so no size is capped or guessed.
/// Device buffers are pooled likewise, but each gets a slot, which is a separate allocation.
void plan_memory(LoweredMethod& method);

}  // namespace rushlight
