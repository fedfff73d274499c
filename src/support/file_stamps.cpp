#include "support/file_stamps.h"

#include "support/error.h"

namespace rushlight {

void FileStamps::add(const std::filesystem::path& path) {
  if (const auto info = os::File::info_of(path.c_str()); info.ok())
    files_.emplace_back(std::filesystem::absolute(path), *info);
}

void FileStamps::require_unchanged() const {
  for (const auto& [path, then] : files_) {
    const auto now = os::File::info_of(path.c_str());
    if (now.ok() && now->identity == then.identity && now->version != then.version)
      fail("{} has changed since the compiler read it; compile it again", path.string());
  }
}

}  // namespace rushlight
