#include "runtime/host/mapping.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/checksum.h"

namespace rushlight {
namespace {

Status system_error(const char* path, const char* action) {
  return Status(ErrorCode::kIo, path, ": cannot ", action, ": ", std::strerror(errno));
}

uint64_t digest_of(const timespec& time, uint64_t seed) {
  const std::array<int64_t, 2> fields = {time.tv_sec, time.tv_nsec};
  return checksum(std::as_bytes(std::span(fields)), seed);
}

}  // namespace

uint64_t version_of(const struct stat& info) { return digest_of(info.st_mtim, info.st_size); }
uint64_t stamp_of(const struct stat& info) { return digest_of(info.st_ctim, version_of(info)); }

Result<Mapping> Mapping::open(const char* path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return system_error(path, "open it");
  return adopt(descriptor, path);
}

Result<Mapping> Mapping::adopt(int descriptor, const char* path) {
  Mapping file(descriptor);
  if (fstat(file.descriptor_, &file.info_) != 0) return system_error(path, "read it");
  if (!S_ISREG(file.info_.st_mode)) {
    return Status(ErrorCode::kIo, path, ": expected a regular file, found a ",
                  S_ISDIR(file.info_.st_mode) ? "folder" : "pipe or device");
  }
  const auto size = static_cast<size_t>(file.info_.st_size);
  if (size == 0) return file;
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor_, 0);
  if (memory == MAP_FAILED) return system_error(path, "map it into memory");
#ifdef MADV_HUGEPAGE
  // What is not cached yet is then read into huge pages, which spare the TLB. It is only a hint.
  madvise(memory, size, MADV_HUGEPAGE);
#endif
  file.bytes_ = {static_cast<const std::byte*>(memory), size};
  return file;
}

Mapping::Mapping(Mapping&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      info_(other.info_),
      bytes_(std::exchange(other.bytes_, {})) {}

Mapping::~Mapping() {
  close();
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void Mapping::close() {
  if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
}

// Writing to the pages would copy them too, but truncating the file discards such copies.
Status Mapping::copy_prefix(size_t size, const char* path) {
  size = std::min(round_up(size, static_cast<size_t>(sysconf(_SC_PAGESIZE))), bytes_.size());
  if (size == 0) return {};
  auto* start = const_cast<std::byte*>(bytes_.data());
  if (mmap(start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
      MAP_FAILED) {
    return system_error(path, "map it into memory");
  }
  for (size_t done = 0; done < size;) {
    const ssize_t count = pread(descriptor_, start + done, size - done, static_cast<off_t>(done));
    if (count == 0) return Status(ErrorCode::kIo, path, ": it was truncated while being read");
    if (count < 0 && errno != EINTR) return system_error(path, "read it");
    done += static_cast<size_t>(std::max<ssize_t>(count, 0));
  }
  mprotect(start, size, PROT_READ);
  return {};
}

}  // namespace rushlight
