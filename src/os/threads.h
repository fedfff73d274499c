// Threads, the cores that they run on, and forks.
#pragma once

#include "rushlight/status.h"

namespace rushlight::os {

enum class Thread : uintptr_t {};

/// A failure is in the system's own words. Each thread that starts must be joined.
Result<Thread> start_thread(void* (*work)(void*), void* argument);
void join(Thread thread);

/// How many cores this process may use, given its affinity and its quota. At least 1.
int usable_cores();
/// The calling thread's, or -1 if the system does not say.
int current_core();
/// Moves the calling thread off a core if it may use at least `least_cores`, and pins nothing.
void leave_core(int core, int least_cores);
/// Pins the calling thread to one of the cores that it may use, counting round them.
void take_core(size_t index);

/// Has the child of each later fork call `handler`, on its only thread.
void on_fork(void (*handler)());
/// It is greater in a forked child than any that the parent had seen.
int fork_count();

}  // namespace rushlight::os
