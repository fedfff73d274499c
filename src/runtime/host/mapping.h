// A regular file, open and mapped read-only.
#pragma once

#include <span>

#include <sys/stat.h>

#include "rushlight/status.h"

namespace rushlight {

class Mapping {
 public:
  /// A failure's message starts with the path.
  static Result<Mapping> open(const char* path);
  /// Takes over the descriptor. The path is only for messages.
  static Result<Mapping> adopt(int descriptor, const char* path);

  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) = delete;
  ~Mapping();

  /// They show what is later written to the file, and raise SIGBUS beyond its current end.
  std::span<const std::byte> bytes() const { return bytes_; }
  /// As it was when the file was opened.
  const struct stat& info() const { return info_; }
  int descriptor() const { return descriptor_; }
  /// The bytes stay mapped.
  void close();

  /// Puts a private copy in the place of at least the first `size` bytes.
  Status copy_prefix(size_t size, const char* path);

 private:
  explicit Mapping(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
  struct stat info_{};
  std::span<const std::byte> bytes_;
};

/// Differs after a write, unless the writer puts the time back, and after `touch`.
uint64_t version_of(const struct stat& info);
/// Differs after any write, and also after a rename, a removal or a change of mode.
uint64_t stamp_of(const struct stat& info);

}  // namespace rushlight
