#include "support/atomic_file.h"

#include <atomic>
#include <cerrno>
#include <cstring>
#include <random>
#include <utility>
#include <vector>

#include <fcntl.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/limits.h>
#include <sys/xattr.h>
#endif

#include "runtime/host/mapping.h"
#include "support/bytes.h"
#include "support/error.h"

namespace rushlight {
namespace {

namespace fs = std::filesystem;

// A file with no name vanishes with the process, however that ends. Giving it one needs /proc.
int open_unnamed([[maybe_unused]] const fs::path& folder, [[maybe_unused]] mode_t mode) {
#ifdef O_TMPFILE
  if (access("/proc/self/fd", X_OK) == 0) {
    return open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
  }
#endif
  return -1;
}

// Also removes a list that the new file has inherited from its folder.
bool copy_access_list([[maybe_unused]] const fs::path& from, [[maybe_unused]] int to) {
#ifdef __linux__
  constexpr const char* kName = "system.posix_acl_access";
  std::vector<char> list(XATTR_SIZE_MAX);
  const ssize_t size = getxattr(from.c_str(), kName, list.data(), list.size());
  if (size >= 0) return fsetxattr(to, kName, list.data(), static_cast<size_t>(size), 0) == 0;
  return fremovexattr(to, kName) == 0 || errno == ENODATA || errno == ENOTSUP;
#else
  return true;
#endif
}

// Lets the disk work while the rest of the file is made, which shortens the final sync.
void start_writeback([[maybe_unused]] int file, [[maybe_unused]] uint64_t offset,
                     [[maybe_unused]] size_t size) {
#ifdef SYNC_FILE_RANGE_WRITE
  constexpr size_t kLeastBytes = size_t{1} << 20;
  if (size >= kLeastBytes)
    sync_file_range(file, static_cast<off_t>(offset), static_cast<off_t>(size),
                    SYNC_FILE_RANGE_WRITE);
#endif
}

// Makes a rename last. Either name leads to a whole file, so a failure is not reported.
void sync_folder(const fs::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& destination) : AtomicFile(destination, false) {}

AtomicFile AtomicFile::scratch() {
  std::random_device random;
  return {fs::temp_directory_path() / fmt::format("rushlight-{:08x}{:08x}", random(), random()),
          true};
}

AtomicFile::AtomicFile(const fs::path& destination, bool is_scratch)
    : shown_(destination), is_scratch_(is_scratch) {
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
  // A replacement is private until `commit` gives it the old file's access. The umask applies.
  const mode_t mode = is_scratch || fs::exists(status) ? 0600 : 0666;
  descriptor_ = open_unnamed(destination_.parent_path(), mode);
  if (descriptor_ >= 0) return;
  descriptor_ = open(temporary_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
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
    if (!is_scratch_) start_writeback(descriptor_, offset, static_cast<size_t>(count));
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

void AtomicFile::copy_access(const struct stat& old) const {
  mode_t mode = old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO);
  const bool has_group = fchown(descriptor_, old.st_uid, old.st_gid) == 0 ||
                         fchown(descriptor_, static_cast<uid_t>(-1), old.st_gid) == 0;
  // Otherwise the group's bits, which also cap an access list, would let other people in.
  if (!has_group || !copy_access_list(destination_, descriptor_)) mode &= ~mode_t{S_IRWXG};
  // It fails where there are no modes, as on FAT, and the file then stays as it was created.
  fchmod(descriptor_, mode);
}

void AtomicFile::commit() {
  if (struct stat old{}; stat(destination_.c_str(), &old) == 0) copy_access(old);
  // EINVAL is from a file system that cannot sync.
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail_to("write");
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
  sync_folder(destination_.parent_path());
}

SharedBytes AtomicFile::map() {
  return shared_bytes_of(Mapping::adopt(std::exchange(descriptor_, -1), shown_.c_str()));
}

void AtomicFile::fail_to(const char* action) const {
  const char* reason = std::strerror(errno);
  fail("{}: cannot {} it: {}", shown_.string(), action, reason);
}

}  // namespace rushlight
