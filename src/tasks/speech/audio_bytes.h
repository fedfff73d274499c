#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "os/file.h"

namespace rushlight::tasks {

/// A part of an open file, with a position in it. Copies share the file and not the position.
class AudioBytes {
 public:
  /// "-" is standard input. That, or any other pipe, is first copied to a temporary file.
  explicit AudioBytes(const std::filesystem::path& path);
  /// They are copied to a temporary file, which FFmpeg too can read.
  explicit AudioBytes(std::span<const std::byte> contents);

  int64_t size() const { return size_; }
  /// As lseek and read, but a failure to read counts as the end.
  int64_t seek(int64_t offset, int whence);
  int64_t read(void* to, int64_t count);

  /// Up to `count` bytes from `offset`, whatever the position.
  std::string peek(int64_t offset, int64_t count) const;
  AudioBytes part(int64_t begin, int64_t end) const;

  /// The whole file, and where in it this part starts.
  const os::File& file() const { return *file_; }
  int64_t start() const { return start_; }

 private:
  std::shared_ptr<os::File> file_;
  int64_t start_ = 0;
  int64_t size_ = 0;
  int64_t position_ = 0;
};

}  // namespace rushlight::tasks
