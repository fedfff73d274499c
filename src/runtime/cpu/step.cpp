#include "runtime/cpu/step.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "runtime/reference/scalar_ops.h"

namespace rushlight::cpu {
namespace {

// Beyond this many threads, several start on one queue.
constexpr int kMaxQueues = 32;

// Consecutive tasks. Their owner takes them from the front, and any other thread from the back.
class alignas(kAlignment) Queue {
 public:
  void fill(Range tasks) {
    begin_ = tasks.begin;
    end_ = tasks.end;
    unclaimed_.store(tasks.size(), std::memory_order_relaxed);
  }

  bool claim() { return unclaimed_.fetch_sub(1, std::memory_order_relaxed) > 0; }
  // Each of these needs a claim.
  int64_t front() { return begin_.fetch_add(1, std::memory_order_relaxed); }
  int64_t back() { return end_.fetch_sub(1, std::memory_order_relaxed) - 1; }

 private:
  std::atomic<int64_t> unclaimed_;
  std::atomic<int64_t> begin_;
  std::atomic<int64_t> end_;
};

// A thread starts on an even share of consecutive tasks, so it tends to read what it wrote in the
// step before. Returns whether some task divided by zero.
bool share(const Step& step, Executor& executor, std::byte* memory, int64_t stride) {
  std::array<Queue, kMaxQueues> queues;
  const Split shares = {step.tasks.count, std::min(executor.thread_count(), kMaxQueues)};
  for (int i = 0; i < shares.count; ++i) queues[i].fill(shares[i]);

  std::atomic<bool> divided_by_zero = false;
  auto work = [=, &step, &queues, &divided_by_zero, tasks = step.tasks](int thread) {
    Scratch scratch = {memory + thread * stride, memory};
    for (int turn = 0; turn < shares.count; ++turn) {
      Queue& queue = queues[(thread + turn) % shares.count];
      while (queue.claim()) step.run(tasks[turn == 0 ? queue.front() : queue.back()], scratch);
    }
    if (scratch.divided_by_zero) divided_by_zero = true;
  };
  executor.run([](void* job, int thread) { (*static_cast<decltype(work)*>(job))(thread); }, &work);
  return divided_by_zero;
}

}  // namespace

int threads_for(int64_t cycles, const Executor& executor) {
  // Starting and ending a shared job moves a few cache lines between cores: some 2,000 cycles.
  constexpr int64_t kCyclesWorthSharing = 12'000;
  return cycles < kCyclesWorthSharing ? 1 : executor.thread_count();
}

Status run_step(Step& step, const Planner& planner, const Call& call) {
  const int threads = planner.threads();
  const int64_t bytes = std::min(planner.scratch.bytes(), ScratchLayout::kTooMuch) * threads;
  if (bytes >= ScratchLayout::kTooMuch || !call.scratch->reserve(static_cast<size_t>(bytes))) {
    return Status(ErrorCode::kOutOfMemory, "out of memory for ", bytes, " bytes of scratch space");
  }
  // A thread's part stays where it was in the step before, and so in that core's cache.
  const auto stride =
      static_cast<int64_t>(call.scratch->capacity() / threads / kAlignment * kAlignment);
  Scratch scratch = {call.scratch->data(), call.scratch->data()};
  RUSHLIGHT_TRY(step.begin(scratch));
  do {
    if (threads == 1 || step.tasks.count <= 1) {
      step.run({0, step.tasks.total}, scratch);
    } else {
      scratch.divided_by_zero |= share(step, *call.executor, scratch.own, stride);
    }
  } while (step.advance(scratch));
  return scratch.divided_by_zero ? reference::division_by_zero() : Status();
}

}  // namespace rushlight::cpu
