// Notices writes to files that are mapped. A mapping outlives its file's removal or replacement,
// but shows what is written to it.
#pragma once

#include <filesystem>
#include <utility>
#include <vector>

#include "os/file.h"

namespace rushlight {

class FileStamps {
 public:
  /// A file that is missing is left for its reader to report.
  void add(const std::filesystem::path& path);
  /// Throws Error if one has been written to since it was added.
  void require_unchanged() const;

 private:
  std::vector<std::pair<std::filesystem::path, os::FileInfo>> files_;
};

}  // namespace rushlight
