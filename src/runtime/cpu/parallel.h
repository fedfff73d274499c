// How a kernel shares its work, and its scratch memory, between threads.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/arithmetic.h"
#include "runtime/kernel.h"

namespace rushlight::cpu {

/// Cuts `total` into `count` parts that differ by one at most.
struct Split {
  int64_t total;
  int64_t count;

  int64_t begin(int64_t part) const { return total * part / count; }
  int64_t size(int64_t part) const { return begin(part + 1) - begin(part); }
  int64_t largest() const { return ceil_div(total, count); }
};

inline Split split_at_most(int64_t total, int64_t limit) {
  return {total, std::max<int64_t>(1, ceil_div(total, limit))};
}

/// Lays out a thread's scratch memory. Each part starts on a cache line of its own.
class ScratchLayout {
 public:
  /// More than any machine has. A part is cut off here, so that no sum overflows.
  static constexpr int64_t kTooMuch = int64_t{1} << (sizeof(size_t) == 8 ? 44 : 31);

  template <class T>
  struct Part {
    int64_t offset = 0;
    T* in(std::byte* scratch) const { return reinterpret_cast<T*>(scratch + offset); }
  };

  template <class T>
  Part<T> add(int64_t count) {
    const Part<T> part = {bytes_};
    bytes_ += round_up<int64_t>(std::min<uint64_t>(count, kTooMuch) * sizeof(T), kAlignment);
    return part;
  }
  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

/// The threads that one call uses. No result may depend on their number.
class Workers {
 public:
  /// `cycles` is a rough guess at the time on one core: a small step stays on the calling thread.
  Workers(const Call& call, int64_t cycles)
      : call_(call), count_(cycles < kCyclesWorthSharing ? 1 : call.executor->thread_count()) {}

  int count() const { return count_; }
  /// How many tasks keep every thread busy until the end, even if one of them falls behind.
  int64_t wanted_tasks() const { return count_ == 1 ? 1 : kTasksPerThread * count_; }

  /// Gives each thread the scratch memory of `layout`.
  Status reserve(const ScratchLayout& layout);
  std::byte* scratch(int thread) const { return scratch_ + thread * scratch_stride_; }

  /// Calls `function(task, scratch)` for each task below `tasks`. A thread starts on an even share
  /// of consecutive tasks, so it tends to read what it wrote in the step before.
  template <class Function>
  void for_each(int64_t tasks, const Function& function) const {
    if (count_ == 1 || tasks == 1) {
      for (int64_t task = 0; task < tasks; ++task) function(task, scratch_);
      return;
    }
    share(tasks, &function, [](const void* context, int64_t task, std::byte* scratch) {
      (*static_cast<const Function*>(context))(task, scratch);
    });
  }

  /// Calls `function(begin, end, scratch)` for ranges that together cover `count` items.
  template <class Function>
  void for_ranges(int64_t count, const Function& function) const {
    const int64_t tasks = count < wanted_tasks() ? count : wanted_tasks();
    for_each(tasks, [&](int64_t task, std::byte* scratch) {
      function(count * task / tasks, count * (task + 1) / tasks, scratch);
    });
  }

 private:
  using Body = void (*)(const void* context, int64_t task, std::byte* scratch);

  // Starting and ending a shared job moves a few cache lines between cores: some 2,000 cycles.
  static constexpr int64_t kCyclesWorthSharing = 12'000;
  static constexpr int64_t kTasksPerThread = 8;

  void share(int64_t tasks, const void* context, Body body) const;

  const Call& call_;
  int count_;
  std::byte* scratch_ = nullptr;
  int64_t scratch_stride_ = 0;
};

}  // namespace rushlight::cpu
