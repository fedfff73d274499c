#include "os/memory.h"
#include "rushlight/host.h"

namespace rushlight {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

class Heap final : public Allocator {
 public:
  void* allocate(size_t bytes) override {
    const bool is_large = bytes >= kHugePage;
    void* memory = os::allocate(bytes, is_large ? kHugePage : kAlignment);
    if (is_large && memory != nullptr) os::prefer_huge_pages(memory, bytes / kHugePage * kHugePage);
    return memory;
  }

  void release(void* memory, size_t /*bytes*/) override { os::release(memory); }
  bool reuses_memory() const override { return true; }
};

constinit Heap heap;

}  // namespace

Allocator& heap_allocator() { return heap; }

}  // namespace rushlight
