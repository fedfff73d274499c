// A tuned kernel has two halves. Its plan function works out, from sizes and strides, how the call
// is cut into items and what scratch memory they need. The Step that it returns then does any range
// of those items on any thread. No kernel starts threads or allocates.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

#include "base/arithmetic.h"
#include "runtime/kernel.h"

namespace rushlight::cpu {

struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

/// Cuts `total` into `count` parts that differ by one at most.
struct Split {
  int64_t total;
  int64_t count;

  int64_t begin(int64_t part) const { return total == count ? part : total * part / count; }
  Range operator[](int64_t part) const { return {begin(part), begin(part + 1)}; }
  int64_t largest() const { return ceil_div(total, count); }
};

inline Split split_at_most(int64_t total, int64_t limit) {
  return {total, std::max<int64_t>(1, ceil_div(total, limit))};
}

/// For items that are each large enough to be a task.
inline Split one_by_one(int64_t items) { return {items, items}; }

/// What one thread has to itself during a step.
struct Scratch {
  std::byte* own;
  /// The calling thread's memory, for what all threads read.
  std::byte* shared;
  /// What the step last packed into `own`, at each level, so that the next item may reuse it.
  int64_t packed[3] = {-1, -1, -1};
  bool divided_by_zero = false;

  /// Whether the memory of `level` holds something other than `key`, which the caller then packs.
  bool needs(int level, int64_t key) { return std::exchange(packed[level], key) != key; }
};

/// Lays out a thread's scratch memory. Each part starts on a cache line of its own.
class ScratchLayout {
 public:
  /// More than any machine has. A part is cut off here, so that no sum overflows.
  static constexpr int64_t kTooMuch = int64_t{1} << (sizeof(size_t) == 8 ? 44 : 31);

  template <class T>
  struct Part {
    int64_t offset = 0;
    T* in(const Scratch& scratch) const { return reinterpret_cast<T*>(scratch.own + offset); }
    T* shared(const Scratch& scratch) const {
      return reinterpret_cast<T*>(scratch.shared + offset);
    }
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

/// No result may depend on how the items are grouped, or on which thread does them.
class Step {
 public:
  /// Runs on the calling thread before any item.
  virtual Status begin(Scratch& /*scratch*/) { return {}; }
  virtual void run(Range items, Scratch& scratch) const = 0;
  /// Runs on the calling thread after all items. If it returns true, `tasks` are run again.
  virtual bool advance(Scratch& /*scratch*/) { return false; }

  /// The items, cut into the ranges that threads claim.
  Split tasks = {1, 1};

 protected:
  ~Step() = default;
};

/// Instructions that only some CPUs of one vector width have. Micro-kernels name those they need.
enum Extension : uint32_t {
  kVnni = 1U << 0,  ///< AVX-512 VNNI, or beside AVX2, AVX-VNNI.
  kAvx512Bf16 = 1U << 1,
  kArmDotProduct = 1U << 2,
};

/// What a plan function works with. All that it makes here lives as long as its step, as do the
/// operands that it is given.
class Planner {
 public:
  Planner(int threads, uint32_t extensions) : threads_(threads), extensions_(extensions) {}
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  int threads() const { return threads_; }
  uint32_t extensions() const { return extensions_; }
  bool has(uint32_t extensions) const { return (extensions & ~extensions_) == 0; }
  /// How many tasks keep every thread busy until the end, even if one of them falls behind.
  int64_t wanted_tasks() const { return threads_ == 1 ? 1 : kTasksPerThread * threads_; }
  Split ranges_of(int64_t items) const { return {items, std::min(items, wanted_tasks())}; }

  template <class T, class... Arguments>
  T& make(Arguments&&... arguments) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= kAlignment);
    used_ = round_up(used_, alignof(T)) + sizeof(T);
    if (used_ > sizeof memory_) __builtin_trap();  // No size of a tensor has a say in this.
    return *new (memory_ + used_ - sizeof(T)) T(std::forward<Arguments>(arguments)...);
  }

  /// The step that calls `run(items, scratch)`, after `begin(scratch)` if that is given.
  template <class Run, class Begin = std::nullptr_t>
  Step& step(Split tasks, const Run& run, const Begin& begin = nullptr) {
    Step& made = make<FunctionStep<Run, Begin>>(run, begin);
    made.tasks = tasks;
    return made;
  }

  ScratchLayout scratch;
  /// The row that a GEMM took, by which the tests tell that each is reached.
  const void* micro_kernel = nullptr;

 private:
  static constexpr int64_t kTasksPerThread = 8;

  template <class Run, class Begin>
  class FunctionStep final : public Step {
   public:
    FunctionStep(const Run& run, const Begin& begin) : run_(run), begin_(begin) {}

    Status begin([[maybe_unused]] Scratch& thread) override {
      if constexpr (std::is_null_pointer_v<Begin>) {
        return {};
      } else {
        return begin_(thread);
      }
    }
    void run(Range items, Scratch& thread) const override { run_(items, thread); }

   private:
    Run run_;
    Begin begin_;
  };

  int threads_;
  uint32_t extensions_;
  size_t used_ = 0;
  alignas(kAlignment) std::byte memory_[8 * 1024];
};

/// The threads worth using for work of about this many cycles.
int threads_for(int64_t cycles, const Executor& executor);

/// Runs all of a step that `planner` made, on the call's threads and in its scratch memory.
Status run_step(Step& step, const Planner& planner, const Call& call);

}  // namespace rushlight::cpu
