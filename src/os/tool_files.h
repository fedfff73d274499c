// The outputs and temporary files of the compiler and the tasks. The runtime does without them.
#pragma once

#include <filesystem>

#include "os/file.h"

namespace rushlight::os {

/// Lets the disk work on a range while the rest of the file is made, which shortens `commit`.
void start_writeback(const File& file, uint64_t offset, size_t size);
/// Renames the draft once it is on the disk, with no more access than the file that it replaces.
Status commit(Draft& draft, const std::filesystem::path& destination);
/// Makes a limit on the size of files a failed write, as a full disk is, for the whole process.
void survive_file_size_limit();

/// It is private, and has no name.
Result<File> temporary_file();
/// Opens a file for `read_at`. A pipe, or standard input for "-", is copied to a temporary file.
Result<File> open_seekable(const std::filesystem::path& path);

/// A new folder that is removed, with its contents, when this is destroyed.
class TemporaryFolder {
 public:
  TemporaryFolder() = default;
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  Result<std::filesystem::path> create();

 private:
  std::filesystem::path path_;
};

}  // namespace rushlight::os
