#include "support/file_stamps.h"

#include "runtime/host/mapping.h"
#include "support/error.h"

namespace rushlight {

void FileStamps::add(const std::filesystem::path& path) {
  if (struct stat info{}; stat(path.c_str(), &info) == 0)
    files_.emplace_back(std::filesystem::absolute(path), info);
}

void FileStamps::require_unchanged() const {
  for (const auto& [path, then] : files_) {
    struct stat now{};
    const bool is_same_file =
        stat(path.c_str(), &now) == 0 && now.st_dev == then.st_dev && now.st_ino == then.st_ino;
    if (is_same_file && version_of(now) != version_of(then))
      fail("{} has changed since the compiler read it; compile it again", path.string());
  }
}

}  // namespace rushlight
