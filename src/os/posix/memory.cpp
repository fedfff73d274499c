#include "os/memory.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <new>

#include <sys/mman.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "base/arithmetic.h"

namespace rushlight::os {

void* allocate(size_t bytes, size_t alignment) {
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
}

void release(void* memory) { std::free(memory); }

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (std::align(static_cast<size_t>(sysconf(_SC_PAGESIZE)), 1, memory, bytes) != nullptr)
    madvise(memory, bytes, MADV_HUGEPAGE);
#endif
}

Status Mapping::map(const File& file) {
  const Result<FileInfo> info = file.info();
  RUSHLIGHT_TRY(info.status());
  info_ = *info;
  if (!info_.is_regular) {
    return Status(ErrorCode::kIo, "expected a regular file, found a ",
                  info_.is_folder ? "folder" : "pipe or device");
  }
  const auto size = static_cast<size_t>(info_.size);
  if (size == 0) return {};
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (memory == MAP_FAILED) return failure_to("map it into memory");
  prefer_huge_pages(memory, size);  // For what is not cached yet.
  bytes_ = {static_cast<std::byte*>(memory), size};
  return {};
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void Mapping::release_pages(std::span<const std::byte> part) const {
  // A read may have brought in all of a huge page.
  constexpr size_t kUnit = size_t{2} << 20;
  const auto offset = static_cast<size_t>(part.data() - bytes_.data());
  const size_t begin = offset / kUnit * kUnit;
  const size_t end = std::min(round_up(offset + part.size(), kUnit), bytes_.size());
  madvise(bytes_.data() + begin, end - begin, MADV_DONTNEED);
}

// Writing to the pages would copy them too, but truncating the file discards such copies.
Status Mapping::copy_prefix(const File& file, size_t size) {
  size = std::min(round_up(size, static_cast<size_t>(sysconf(_SC_PAGESIZE))), bytes_.size());
  if (size == 0) return {};
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
  if (mmap(bytes_.data(), size, PROT_READ | PROT_WRITE, kFlags, -1, 0) == MAP_FAILED)
    return failure_to("map it into memory");
  const Result<size_t> count = file.read_at(0, bytes_.first(size));
  RUSHLIGHT_TRY(count.status());
  if (*count < size) return Status(ErrorCode::kIo, "it was truncated while being read");
  mprotect(bytes_.data(), size, PROT_READ);
  return {};
}

// A handler can take no lock, so these are reused and never freed.
struct BusErrorGuard::Range {
  std::atomic<bool> is_taken = true;
  std::atomic<bool> has_faulted = false;
  std::atomic<uintptr_t> begin = 0;
  std::atomic<uintptr_t> end = 0;  // Set last and cleared first.
  Range* next = nullptr;
};

namespace {

using Range = BusErrorGuard::Range;

std::atomic<Range*> ranges = nullptr;
struct sigaction earlier_action;
uintptr_t page_size = 0;

// Maps zeros from the address to the end of its range, since a truncated file lacks all of that.
bool replace_by_zeros(std::byte* address) {
  const auto number = reinterpret_cast<uintptr_t>(address);
  for (Range* range = ranges; range != nullptr; range = range->next) {
    const uintptr_t end = range->end;
    if (number < range->begin || number >= end || end != range->end) continue;
    range->has_faulted = true;
    const uintptr_t skew = number % page_size;
    return mmap(address - skew, end - number + skew, PROT_READ,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
  }
  return false;
}

void on_bus_error(int signal, siginfo_t* info, void* context) {
  const int error = errno;
  const bool is_ours =
      info->si_code == BUS_ADRERR && replace_by_zeros(static_cast<std::byte*>(info->si_addr));
  errno = error;
  if (is_ours) return;
  if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_action.sa_sigaction(signal, info, context);
  } else if (earlier_action.sa_handler != SIG_DFL && earlier_action.sa_handler != SIG_IGN) {
    earlier_action.sa_handler(signal);
  } else {
    sigaction(signal, &earlier_action, nullptr);
    raise(signal);
  }
}

struct Handler {
  Handler() {
    page_size = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
    struct sigaction action = {};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;  // Go's threads need the second.
    sigaction(SIGBUS, &action, &earlier_action);
  }

  // The library may be unloaded before the process ends.
  ~Handler() {
    struct sigaction current = {};
    sigaction(SIGBUS, nullptr, &current);
    if (current.sa_sigaction == on_bus_error) sigaction(SIGBUS, &earlier_action, nullptr);
  }
};

Range* take_range() {
  for (Range* range = ranges; range != nullptr; range = range->next) {
    if (!range->is_taken.exchange(true)) return range;
  }
  auto* range = new (std::nothrow) Range;
  if (range == nullptr) return nullptr;
  range->next = ranges;
  while (!ranges.compare_exchange_weak(range->next, range)) {
  }
  return range;
}

}  // namespace

bool BusErrorGuard::cover(std::span<const std::byte> mapping) {
  static const Handler kHandler;
  range_ = take_range();
  if (range_ == nullptr) return false;
  range_->has_faulted = false;
  range_->begin = reinterpret_cast<uintptr_t>(mapping.data());
  range_->end = range_->begin + mapping.size();
  return true;
}

BusErrorGuard::~BusErrorGuard() {
  if (range_ == nullptr) return;
  range_->end = 0;
  range_->is_taken = false;
}

bool BusErrorGuard::has_faulted() const { return range_ != nullptr && range_->has_faulted; }

}  // namespace rushlight::os
