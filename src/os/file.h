// Open files. Nothing here allocates. A failure's message is like "cannot write it: REASON".
#pragma once

#include <array>

#include "rushlight/status.h"

namespace rushlight::os {

using Path = std::array<char, 4096>;

/// Returns an I/O error that says "cannot `action`", followed by the text of errno.
Status failure_to(const char* action);

struct FileInfo {
  bool is_regular;
  bool is_folder;
  int64_t size;
  std::array<uint64_t, 2> identity;  ///< The device and the inode.
  uint64_t version;                  ///< A hash of the size and the modification time (mtime).
  uint64_t stamp;                    ///< Also hashes ctime, which a writer cannot set back.
  int64_t stamp_time;                ///< The ctime, in the units of std::time.
};

/// Owns a file descriptor, which child processes do not inherit.
class File {
 public:
  /// Opens a file for reading, without waiting for a named pipe's writer.
  static Result<File> open(const char* path);
  static Result<FileInfo> info_of(const char* path);

  explicit File(int descriptor = -1) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(other.release()) {}
  ~File() { close(); }

  /// Negative once the file is closed.
  int descriptor() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }
  bool close();

  Result<FileInfo> info() const;
  /// Returns the count of bytes read, which falls short only at the file's end.
  Result<size_t> read_at(uint64_t offset, std::span<std::byte> bytes) const;
  Status write_at(uint64_t offset, std::span<const std::byte> bytes) const;
  Status resize(uint64_t size) const;

 protected:
  int descriptor_;
};

/// A temporary file that is deleted unless `rename_to` atomically replaces another file with it.
class Draft : public File {
 public:
  ~Draft();

  /// Call it once. A private file has mode 0600. Any other follows the umask.
  Status create(const char* folder, bool is_private);
  /// Closes the file. `destination` is in the same folder.
  Status rename_to(const char* destination);

 private:
  Path name_;
  bool has_name_ = false;
};

}  // namespace rushlight::os
