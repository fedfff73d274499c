#include "runtime/cpu/parallel.h"

#include <algorithm>
#include <array>
#include <atomic>

namespace rushlight::cpu {
namespace {

// Beyond this many threads, several start on one queue.
constexpr int kMaxQueues = 32;

// Consecutive tasks. Their owner takes them from the front, and any other thread from the back.
class alignas(kAlignment) Queue {
 public:
  void fill(int64_t begin, int64_t end) {
    begin_ = begin;
    end_ = end;
    unclaimed_.store(end - begin, std::memory_order_relaxed);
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

}  // namespace

Status Workers::reserve(const ScratchLayout& layout) {
  const int64_t bytes = std::min(layout.bytes(), ScratchLayout::kTooMuch) * count_;
  if (bytes >= ScratchLayout::kTooMuch || !call_.scratch->reserve(static_cast<size_t>(bytes))) {
    return Status(ErrorCode::kOutOfMemory, "out of memory for ", bytes, " bytes of scratch space");
  }
  scratch_ = call_.scratch->data();
  // A thread's part stays where it was in the step before, and so in that core's cache.
  scratch_stride_ =
      static_cast<int64_t>(call_.scratch->capacity() / count_ / kAlignment * kAlignment);
  return {};
}

void Workers::share(int64_t tasks, const void* context, Body body) const {
  std::array<Queue, kMaxQueues> queues;
  const int count = std::min(count_, kMaxQueues);
  for (int i = 0; i < count; ++i) queues[i].fill(tasks * i / count, tasks * (i + 1) / count);

  auto work = [=, &queues, base = scratch_, stride = scratch_stride_](int thread) {
    std::byte* scratch = base + thread * stride;
    for (int turn = 0; turn < count; ++turn) {
      Queue& queue = queues[(thread + turn) % count];
      while (queue.claim()) body(context, turn == 0 ? queue.front() : queue.back(), scratch);
    }
  };
  call_.executor->run([](void* job, int thread) { (*static_cast<decltype(work)*>(job))(thread); },
                      &work);
}

}  // namespace rushlight::cpu
