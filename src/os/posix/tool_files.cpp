#include "os/tool_files.h"

#include <cerrno>
#include <csignal>
#include <vector>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/limits.h>
#include <sys/xattr.h>
#endif

namespace rushlight::os {
namespace {

namespace fs = std::filesystem;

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

void copy_access(const fs::path& from, int to) {
  struct stat old{};
  if (stat(from.c_str(), &old) != 0) return;
  mode_t mode = old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO);
  const bool has_group = fchown(to, old.st_uid, old.st_gid) == 0 ||
                         fchown(to, static_cast<uid_t>(-1), old.st_gid) == 0;
  // Otherwise the group's bits, which also cap an access list, would let other people in.
  if (!has_group || !copy_access_list(from, to)) mode &= ~mode_t{S_IRWXG};
  // It fails where there are no modes, as on FAT, and the file then stays as it was created.
  fchmod(to, mode);
}

Result<File> spooled(int pipe) {
  Result<File> copy = temporary_file();
  RUSHLIGHT_TRY(copy.status());
  std::array<std::byte, 1 << 16> buffer;
  for (int64_t size = 0, count = 0; (count = read(pipe, buffer.data(), buffer.size())) != 0;
       size += count) {
    if (count < 0) return failure_to("read it");
    if (!copy->write_at(size, std::span(buffer).first(count)).ok())
      return failure_to("copy it to a temporary file");
  }
  return copy;
}

}  // namespace

void start_writeback([[maybe_unused]] const File& file, [[maybe_unused]] uint64_t offset,
                     [[maybe_unused]] size_t size) {
#ifdef SYNC_FILE_RANGE_WRITE
  constexpr size_t kMinBytes = size_t{1} << 20;
  if (size >= kMinBytes)
    sync_file_range(file.descriptor(), static_cast<off_t>(offset), static_cast<off_t>(size),
                    SYNC_FILE_RANGE_WRITE);
#endif
}

Status commit(Draft& draft, const fs::path& destination) {
  copy_access(destination, draft.descriptor());
  // EINVAL is from a file system that cannot sync.
  if (fsync(draft.descriptor()) != 0 && errno != EINVAL) return failure_to("write it");
  RUSHLIGHT_TRY(draft.rename_to(destination.c_str()));
  // This makes the rename durable. Either name leads to a whole file, so a failure is not reported.
  if (const Result<File> folder = File::open(destination.parent_path().c_str()); folder.ok())
    fsync(folder->descriptor());
  return {};
}

void survive_file_size_limit() { std::signal(SIGXFSZ, SIG_IGN); }

Result<File> temporary_file() {
  std::error_code unset;
  const fs::path folder = fs::temp_directory_path(unset);
  Draft draft;
  if (!draft.create(unset ? "/tmp" : folder.c_str(), /*is_private=*/true).ok())
    return failure_to("make a temporary file");
  return File(draft.release());
}

Result<File> open_seekable(const fs::path& path) {
  if (path == "-") return spooled(STDIN_FILENO);
  File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.descriptor() < 0) return failure_to("read it");
  const Result<FileInfo> info = file.info();
  return info.ok() && !info->is_regular ? spooled(file.descriptor()) : std::move(file);
}

Result<fs::path> TemporaryFolder::create() {
  std::error_code unknown;
  std::string name = fs::temp_directory_path(unknown) / "rushlight-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) return failure_to("make a temporary folder");
  return path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace rushlight::os
