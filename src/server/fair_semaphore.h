#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

namespace rushlight::server {

/// Hands out its permits in the order in which they were asked for. It suits std::unique_lock.
class FairSemaphore {
 public:
  explicit FairSemaphore(int permits) : free_(permits) {}

  /// While it waits, it calls `check` now and then, which may throw to leave the queue.
  void lock(const std::function<void()>& check = [] {});
  bool try_lock();
  void unlock();

 private:
  struct Waiter {
    std::condition_variable wakeup;
    bool has_permit = false;
  };

  std::mutex mutex_;
  int free_;  // 0 while anyone waits, since a permit goes straight to the first in the queue.
  std::list<Waiter*> waiters_;
};

}  // namespace rushlight::server
