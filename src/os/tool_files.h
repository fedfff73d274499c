// The outputs and temporary files of the compiler and the tasks. The runtime does without them.
#pragma once

#include <filesystem>

#include "os/file.h"

namespace rushlight::os {

/// Starts writing a range to the disk in the background, which shortens the sync in `commit`.
void start_writeback(const File& file, uint64_t offset, size_t size);
/// Syncs the draft and renames it. It gets no wider permissions than the file that it replaces.
Status commit(Draft& draft, const std::filesystem::path& destination);
/// Ignores SIGXFSZ in the whole process, so that a write past the file size limit just fails.
void survive_file_size_limit();

/// Creates a file that has no name, and that only this user can read.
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
