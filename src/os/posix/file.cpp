#include "os/file.h"

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checksum.h"

namespace rushlight::os {
namespace {

uint64_t digest_of(const timespec& time, uint64_t seed) {
  const std::array<int64_t, 2> fields = {time.tv_sec, time.tv_nsec};
  return checksum(std::as_bytes(std::span(fields)), seed);
}

FileInfo described(const struct stat& info) {
  const uint64_t version = digest_of(info.st_mtim, info.st_size);
  return {S_ISREG(info.st_mode),
          S_ISDIR(info.st_mode),
          info.st_size,
          {info.st_dev, info.st_ino},
          version,
          digest_of(info.st_ctim, version),
          info.st_ctime};
}

// Calls pread or pwrite until all is done or it moves nothing.
Result<size_t> transfer(auto call, int file, uint64_t offset, auto bytes, const char* action) {
  size_t done = 0;
  for (ssize_t count = -1; done < bytes.size() && count != 0;) {
    count = call(file, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) return failure_to(action);
    if (count > 0) done += static_cast<size_t>(count);
  }
  return done;
}

}  // namespace

Status failure_to(const char* action) {
  return Status(ErrorCode::kIo, "cannot ", action, ": ", std::strerror(errno));
}

Result<File> File::open(const char* path) {
  const int descriptor = ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  return descriptor >= 0 ? Result(File(descriptor)) : failure_to("open it");
}

bool File::close() { return descriptor_ < 0 || ::close(release()) == 0; }

Result<FileInfo> File::info_of(const char* path) {
  struct stat info{};
  return stat(path, &info) == 0 ? Result(described(info)) : failure_to("read it");
}

Result<FileInfo> File::info() const {
  struct stat info{};
  return fstat(descriptor_, &info) == 0 ? Result(described(info)) : failure_to("read it");
}

Result<size_t> File::read_at(uint64_t offset, std::span<std::byte> bytes) const {
  return transfer(pread, descriptor_, offset, bytes, "read it");
}

Status File::write_at(uint64_t offset, std::span<const std::byte> bytes) const {
  const Result<size_t> done = transfer(pwrite, descriptor_, offset, bytes, "write it");
  return done.ok() && *done < bytes.size() ? failure_to("write it") : done.status();
}

Status File::resize(uint64_t size) const {
  return ftruncate(descriptor_, static_cast<off_t>(size)) == 0 ? Status() : failure_to("write it");
}

Draft::~Draft() {
  if (has_name_) unlink(name_.data());
}

Status Draft::create(const char* folder, bool is_private) {
  static std::atomic<unsigned> count = 0;
  errno = ENAMETOOLONG;
  if (std::snprintf(name_.data(), name_.size(), "%s/.rushlight-%d-%u.tmp", folder, getpid(),
                    count++) >= std::ssize(name_))
    return failure_to("create it");
  const mode_t mode = is_private ? 0600 : 0666;
#ifdef O_TMPFILE
  // A file with no name vanishes with the process, however that ends. Giving it one needs /proc.
  if (access("/proc/self/fd", X_OK) == 0)
    descriptor_ = ::open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
  if (descriptor_ >= 0) return {};
#endif
  descriptor_ = ::open(name_.data(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
  has_name_ = descriptor_ >= 0;
  return has_name_ ? Status() : failure_to("create it");
}

Status Draft::rename_to(const char* destination) {
  Path self;
  std::snprintf(self.data(), self.size(), "/proc/self/fd/%d", descriptor_);
  if (!has_name_ && linkat(AT_FDCWD, self.data(), AT_FDCWD, name_.data(), AT_SYMLINK_FOLLOW) != 0)
    return failure_to("create it");
  has_name_ = true;
  // Network file systems report a full disk only now.
  if (!close()) return failure_to("write it");
  if (std::rename(name_.data(), destination) != 0) return failure_to("replace it");
  has_name_ = false;
  return {};
}

}  // namespace rushlight::os
