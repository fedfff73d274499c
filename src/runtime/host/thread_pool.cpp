#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <new>
#include <thread>

#include "os/threads.h"
#include "rushlight/host.h"

namespace rushlight {
namespace {

// Waking a thread costs some 50 microseconds, so workers spin through a model's serial steps.
constexpr std::chrono::microseconds kSpinTime{500};
// A spinning thread yields this often, in case there are more threads than cores.
constexpr int kSpinsPerYield = 64;

// The fields of Team::state: the count of workers in the job, whether more may join, the job's id.
constexpr uint64_t kActiveWorkers = 0xFFFF;
constexpr uint64_t kOpen = kActiveWorkers + 1;
constexpr uint64_t kNextJob = 2 * kOpen;

uint64_t job_of(uint64_t state) { return state / kNextJob; }

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

// Waits for a few microseconds at most, and says whether `is_ready` came true.
bool spin_until(auto is_ready) {
  for (int spin = 0; spin < kSpinsPerYield; ++spin) {
    if (is_ready()) return true;
    relax();
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

int default_thread_count() { return std::min(os::usable_cores(), ThreadPool::kMaxThreads); }

struct ThreadPool::Team {
  // One cache line carries a job to the workers.
  alignas(kAlignment) std::atomic<uint64_t> state = 0;
  Task task = nullptr;
  void* context = nullptr;
  std::atomic<int> callers_core = -1;
  std::atomic<bool> is_stopping = false;

  alignas(kAlignment) std::atomic<int> sleepers = 0;
  std::atomic<int> next_thread = 1;
  int size = 1;
  int worker_count = 0;  // Of those that were started.
  int forks = os::fork_count();
  std::mutex mutex;
  std::condition_variable wakeup;
  std::array<os::Thread, kMaxThreads> workers;

  // A forked child has none of the workers, and the mutex may have been copied while held.
  bool was_forked() const { return os::fork_count() != forks; }

  void wake_sleepers() {
    if (sleepers == 0 || was_forked()) return;
    const std::lock_guard lock(mutex);
    wakeup.notify_all();
  }

  void await_job_after(uint64_t job) {
    const auto has_work = [&] { return job_of(state) != job || is_stopping; };
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (!spin_until(has_work)) {
      if (std::chrono::steady_clock::now() < deadline) continue;
      std::unique_lock lock(mutex);
      ++sleepers;
      wakeup.wait(lock, has_work);
      --sleepers;
    }
  }

  void work() {
    const int thread = next_thread++;
    for (uint64_t seen = 0; !is_stopping; await_job_after(job_of(seen))) {
      // Linux may start or wake a worker on the core of the thread that called for it, and leave it
      // there for a long time beside an idle one.
      if (const int core = os::current_core(); core >= 0 && core == callers_core)
        os::leave_core(core, size);
      seen = state;
      while ((seen & kOpen) != 0) {
        if (!state.compare_exchange_weak(seen, seen + 1)) continue;
        task(context, thread);
        --state;
        break;
      }
    }
  }
};

Result<std::unique_ptr<ThreadPool>> ThreadPool::create(int threads) {
  if (threads < 1 || threads > kMaxThreads) {
    return Status(ErrorCode::kInvalidArgument, "threads: expected a number from 1 to ", kMaxThreads,
                  ", found ", threads);
  }
  std::unique_ptr<Team> fresh(new (std::nothrow) Team);
  std::unique_ptr<ThreadPool> pool(fresh ? new (std::nothrow) ThreadPool(std::move(fresh))
                                         : nullptr);
  if (pool == nullptr) return Status(ErrorCode::kOutOfMemory, "out of memory for the threads");
  Team& team = *pool->team_;
  team.size = threads;
  team.callers_core = os::current_core();
  const auto start = [](void* argument) -> void* {
    static_cast<Team*>(argument)->work();
    return nullptr;
  };
  for (; team.worker_count < threads - 1; ++team.worker_count) {
    const Result<os::Thread> worker = os::start_thread(start, &team);
    if (!worker.ok()) {
      return Status(ErrorCode::kOutOfMemory, "cannot start thread ", team.worker_count + 2, " of ",
                    threads, " (", worker.status().message(), "); ask for fewer threads");
    }
    team.workers[team.worker_count] = *worker;
  }
  return pool;
}

ThreadPool::ThreadPool(std::unique_ptr<Team> team) : team_(std::move(team)) {}

ThreadPool::~ThreadPool() {
  if (team_->was_forked()) {
    // Destroying the condition variable would wait for sleepers that do not exist here.
    [[maybe_unused]] const Team* abandoned = team_.release();
    return;
  }
  team_->is_stopping = true;
  team_->wake_sleepers();
  for (int i = 0; i < team_->worker_count; ++i) os::join(team_->workers[i]);
}

int ThreadPool::thread_count() const { return team_->size; }

void ThreadPool::run(Task task, void* context) {
  Team& team = *team_;
  team.task = task;
  team.context = context;
  team.callers_core.store(os::current_core(), std::memory_order_relaxed);
  team.state += kNextJob + kOpen;
  team.wake_sleepers();
  task(context, 0);
  // Closing the job keeps late workers out, so the caller never waits for a descheduled thread.
  team.state -= kOpen;
  while (!spin_until([&] { return (team.state & kActiveWorkers) == 0; })) {
  }
}

}  // namespace rushlight
