#include <cstdint>
#include <utility>

#include "base/arithmetic.h"
#include "rushlight/platform.h"

namespace rushlight {

FixedAllocator::FixedAllocator(std::span<std::byte> memory) {
  const auto address = reinterpret_cast<uintptr_t>(memory.data());
  const size_t skipped = (kAlignment - address % kAlignment) % kAlignment;
  if (skipped < memory.size()) {
    memory_ = memory.subspan(skipped, (memory.size() - skipped) / kAlignment * kAlignment);
  }
}

void* FixedAllocator::allocate(size_t bytes) {
  if (bytes > memory_.size() - used_) return nullptr;
  return memory_.data() + std::exchange(used_, used_ + round_up(bytes, kAlignment));
}

void FixedAllocator::release(void* memory, size_t bytes) {
  const size_t taken = round_up(bytes, kAlignment);
  if (static_cast<std::byte*>(memory) + taken == memory_.data() + used_) used_ -= taken;
}

Block::Block(Block&& other) noexcept { *this = std::move(other); }

Block& Block::operator=(Block&& other) noexcept {
  std::swap(allocator_, other.allocator_);
  std::swap(data_, other.data_);
  std::swap(capacity_, other.capacity_);
  return *this;
}

Block::~Block() { clear(); }

bool Block::grow(size_t bytes) {
  clear();
  if (allocator_ != nullptr) data_ = static_cast<std::byte*>(allocator_->allocate(bytes));
  if (data_ != nullptr) capacity_ = bytes;
  return data_ != nullptr;
}

void Block::clear() {
  if (data_ != nullptr) allocator_->release(data_, capacity_);
  data_ = nullptr;
  capacity_ = 0;
}

}  // namespace rushlight
