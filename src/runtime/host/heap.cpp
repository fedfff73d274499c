#include <cstdlib>

#include <sys/mman.h>

#include "rushlight/host.h"

namespace rushlight {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

class Heap final : public Allocator {
 public:
  void* allocate(size_t bytes) override {
    const bool is_large = bytes >= kHugePage;
    void* memory = nullptr;
    if (posix_memalign(&memory, is_large ? kHugePage : kAlignment, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
    // Huge pages make an arena's first touch cheaper and spare the TLB. It is only a hint.
    if (is_large) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
    return memory;
  }

  void release(void* memory, size_t /*bytes*/) override { std::free(memory); }
};

constinit Heap heap;

}  // namespace

Allocator& heap_allocator() { return heap; }

}  // namespace rushlight
