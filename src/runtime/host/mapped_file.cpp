#include <cerrno>
#include <cstring>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rushlight/host.h"

namespace rushlight {
namespace {

Status system_error(const char* path, const char* action) {
  return Status(ErrorCode::kIo, path, ": cannot ", action, ": ", std::strerror(errno));
}

Result<std::span<const std::byte>> map(const char* path, int descriptor) {
  struct stat info{};
  if (fstat(descriptor, &info) != 0) return system_error(path, "read it");
  if (!S_ISREG(info.st_mode)) {
    return Status(ErrorCode::kIo, path, ": expected a regular file, found a ",
                  S_ISDIR(info.st_mode) ? "folder" : "pipe or device");
  }
  const auto size = static_cast<size_t>(info.st_size);
  if (size == 0) return std::span<const std::byte>();
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (memory == MAP_FAILED) return system_error(path, "map it into memory");
#ifdef MADV_HUGEPAGE
  // What is not cached yet is then read into huge pages, which spare the TLB. It is only a hint.
  madvise(memory, size, MADV_HUGEPAGE);
#endif
  return std::span(static_cast<const std::byte*>(memory), size);
}

}  // namespace

Result<MappedFile> MappedFile::open(const char* path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return system_error(path, "open it");
  const auto bytes = map(path, descriptor);
  close(descriptor);
  if (!bytes.ok()) return bytes.status();
  return MappedFile(*bytes);
}

MappedFile::MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

}  // namespace rushlight
