// Keeps the process alive when a mapped file is truncated, or its disk fails, under a reader.
#pragma once

#include <cstddef>
#include <span>

namespace rushlight {

/// While it lasts, a read in its range that would raise SIGBUS gives zeros, and is recorded. The
/// first guard installs a handler, which passes any other SIGBUS on to the one that was there.
class BusErrorGuard {
 public:
  BusErrorGuard() = default;
  BusErrorGuard(const BusErrorGuard&) = delete;
  BusErrorGuard& operator=(const BusErrorGuard&) = delete;
  ~BusErrorGuard();

  /// Call it once, with a whole mapping. False if memory ran out.
  [[nodiscard]] bool cover(std::span<const std::byte> mapping);
  bool has_faulted() const;

  struct Range;

 private:
  Range* range_ = nullptr;
};

}  // namespace rushlight
