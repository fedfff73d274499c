// Threads, the cores that they run on, and forks.
#pragma once

#include "rushlight/status.h"

namespace rushlight::os {

enum class Thread : uintptr_t {};

/// A failure has the system's message. Each thread that starts must be joined.
Result<Thread> start_thread(void* (*work)(void*), void* argument);
void join(Thread thread);

/// How many cores this process may use, given its affinity and its quota. At least 1.
int usable_cores();
/// The core that the calling thread runs on, or -1 if it is not known.
int current_core();
/// Migrates the calling thread off `core`, without pinning it, if it may use `min_cores` or more.
void leave_core(int core, int min_cores);
/// Pins the calling thread to its allowed core number `index`, modulo the count of those.
void take_core(size_t index);

/// Has the child of each later fork call `handler`, on its only thread.
void on_fork(void (*handler)());
/// A counter that increases in each forked child, so a changed value reveals a fork.
int fork_count();

}  // namespace rushlight::os
