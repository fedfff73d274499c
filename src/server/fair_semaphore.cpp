#include "server/fair_semaphore.h"

#include <chrono>

namespace rushlight::server {

void FairSemaphore::lock(const std::function<void()>& check) {
  constexpr std::chrono::milliseconds kCheckInterval{50};
  std::unique_lock lock(mutex_);
  if (free_ > 0) {
    --free_;
    return;
  }
  Waiter self;
  waiters_.push_back(&self);
  try {
    while (!self.wakeup.wait_for(lock, kCheckInterval, [&] { return self.has_permit; })) check();
  } catch (...) {
    waiters_.remove(&self);
    throw;
  }
}

bool FairSemaphore::try_lock() {
  const std::lock_guard lock(mutex_);
  if (free_ == 0) return false;
  --free_;
  return true;
}

void FairSemaphore::unlock() {
  const std::lock_guard lock(mutex_);
  if (waiters_.empty()) {
    ++free_;
    return;
  }
  waiters_.front()->has_permit = true;
  waiters_.front()->wakeup.notify_one();
  waiters_.pop_front();
}

}  // namespace rushlight::server
