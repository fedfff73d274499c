// Open files. Nothing here allocates, and a failure reads as "cannot write it: " and the reason.
#pragma once

#include <array>

#include "rushlight/status.h"

namespace rushlight::os {

using Path = std::array<char, 4096>;

/// "cannot `action`", and why this thread's last call to the system or the C library failed.
Status failure_to(const char* action);

struct FileInfo {
  bool is_regular;
  bool is_folder;
  int64_t size;
  std::array<uint64_t, 2> identity;  ///< The same under each of a file's names.
  uint64_t version;    ///< Differs after `touch`, and a write unless the writer puts the time back.
  uint64_t stamp;      ///< Differs after any write, a rename, a removal or a change of mode.
  int64_t stamp_time;  ///< When that last happened, as std::time counts.
};

/// Child processes do not inherit it.
class File {
 public:
  /// For reading. It does not wait for a named pipe's writer.
  static Result<File> open(const char* path);
  static Result<FileInfo> info_of(const char* path);

  explicit File(int descriptor = -1) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(other.release()) {}
  ~File() { close(); }

  /// The C library's number for it, which is negative once it is closed.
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

/// A new file that vanishes unless it is renamed over another, which then changes all at once.
class Draft : public File {
 public:
  ~Draft();

  /// Call it once. Unless the file is private, it has the access that the user gives new files.
  Status create(const char* folder, bool is_private);
  /// Closes the file. `destination` is in the same folder.
  Status rename_to(const char* destination);

 private:
  Path name_;
  bool has_name_ = false;
};

}  // namespace rushlight::os
