#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "rushlight/platform.h"

namespace rushlight {

/// A fixed number of objects in an Allocator's memory: the heap-free core's std::vector.
template <class T>
class Array {
 public:
  explicit Array(Allocator& allocator) : memory_(allocator) {}
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() { std::destroy(items_.begin(), items_.end()); }

  /// Makes `count` objects from `arguments`. Call it once.
  template <class... Arguments>
  [[nodiscard]] bool create(size_t count, Arguments&... arguments) {
    if (!memory_.reserve(count * sizeof(T))) return false;
    items_ = {reinterpret_cast<T*>(memory_.data()), count};
    for (T& item : items_) std::construct_at(&item, arguments...);
    return true;
  }

  T& operator[](size_t index) const { return items_[index]; }
  std::span<T> items() const { return items_; }

 private:
  Block memory_;
  std::span<T> items_;
};

}  // namespace rushlight
