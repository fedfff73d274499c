#include "os/threads.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "os/posix/cgroup.h"

namespace rushlight::os {

Result<Thread> start_thread(void* (*work)(void*), void* argument) {
  pthread_t thread{};
  if (const int error = pthread_create(&thread, nullptr, work, argument))
    return Status(ErrorCode::kOutOfMemory, std::strerror(error));
  return std::bit_cast<Thread>(thread);
}

void join(Thread thread) { pthread_join(std::bit_cast<pthread_t>(thread), nullptr); }

#ifdef __linux__
int usable_cores() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  return std::max(1, std::min(cores, cgroup_core_limit("").value_or(cores)));
}

int current_core() { return sched_getcpu(); }

void leave_core(int core, int min_cores) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < min_cores)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

void take_core(size_t index) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  index %= static_cast<size_t>(CPU_COUNT(&allowed));
  for (size_t core = 0, place = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed) && place++ != index) CPU_CLR(core, &allowed);
  }
  sched_setaffinity(0, sizeof allowed, &allowed);
}
#else
int usable_cores() { return std::max(1, static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN))); }
int current_core() { return -1; }
void leave_core(int /*core*/, int /*min_cores*/) {}
void take_core(size_t /*index*/) {}
#endif

void on_fork(void (*handler)()) { pthread_atfork(nullptr, nullptr, handler); }

int fork_count() {
  static int forks = 0;
  [[maybe_unused]] static const int kWatching = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

}  // namespace rushlight::os
