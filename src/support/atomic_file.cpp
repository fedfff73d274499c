#include "support/atomic_file.h"

#include <atomic>
#include <cerrno>
#include <cstring>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include "support/error.h"

namespace rushlight {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kPermissions = 0666;  // Less the umask.

// A file with no name vanishes with the process, however that ends. Giving it one needs /proc.
int open_unnamed([[maybe_unused]] const fs::path& folder) {
#ifdef O_TMPFILE
  if (access("/proc/self/fd", X_OK) == 0) {
    return open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, kPermissions);
  }
#endif
  return -1;
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& destination) : shown_(destination) {
  std::error_code error;
  const fs::file_status status = fs::status(destination, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    fail("{}: expected the name of a file to write, found a {}", shown_.string(),
         fs::is_directory(status) ? "folder" : "pipe or device");
  }
  // Through a symbolic link, it is the target that is replaced.
  destination_ = fs::weakly_canonical(fs::absolute(destination, error), error);
  if (error) fail("{}: cannot create it: {}", shown_.string(), error.message());

  static std::atomic<unsigned> count = 0;
  temporary_ = destination_.parent_path() / fmt::format(".rushlight-{}-{}.tmp", getpid(), count++);
  descriptor_ = open_unnamed(destination_.parent_path());
  if (descriptor_ >= 0) return;
  descriptor_ = open(temporary_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, kPermissions);
  if (descriptor_ < 0) fail_to("create");
  has_name_ = true;
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (has_name_) unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  write_at(end_, bytes);
  end_ += bytes.size();
}

void AtomicFile::write_at(uint64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) fail_to("write");
    offset += static_cast<uint64_t>(count);
    bytes = bytes.subspan(static_cast<size_t>(count));
  }
}

void AtomicFile::read_at(uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) fail_to("read back");
    offset += static_cast<uint64_t>(count);
    bytes = bytes.subspan(static_cast<size_t>(count));
  }
}

void AtomicFile::resize(uint64_t size) {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) fail_to("write");
}

void AtomicFile::commit() {
  if (!has_name_) {
    const std::string self = fmt::format("/proc/self/fd/{}", descriptor_);
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      fail_to("create");
    }
    has_name_ = true;
  }
  // Network file systems report a full disk only now.
  if (close(std::exchange(descriptor_, -1)) != 0) fail_to("write");
  if (rename(temporary_.c_str(), destination_.c_str()) != 0) fail_to("replace");
  has_name_ = false;
}

void AtomicFile::fail_to(const char* action) const {
  const char* reason = std::strerror(errno);
  fail("{}: cannot {} it: {}", shown_.string(), action, reason);
}

}  // namespace rushlight
