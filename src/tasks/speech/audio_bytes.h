#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace rushlight::tasks {

/// A part of an open file, with a position in it. Copies share the file and not the position.
class AudioBytes {
 public:
  /// "-" is standard input. That, or any other pipe, is first copied to a temporary file.
  explicit AudioBytes(const std::filesystem::path& path);

  int64_t size() const { return size_; }
  /// As lseek and read, but a failure to read counts as the end.
  int64_t seek(int64_t offset, int whence);
  int64_t read(void* to, int64_t count);

  struct Streams;
  /// Ogg files may be joined end to end, and libsndfile reads only the first. Others are one
  /// stream.
  Streams streams() const;

 private:
  AudioBytes part(int64_t begin, int64_t end) const;

  std::shared_ptr<std::FILE> file_;
  int64_t start_ = 0;
  int64_t size_ = 0;
  int64_t position_ = 0;
};

struct AudioBytes::Streams {
  std::vector<AudioBytes> parts;
  /// Why they end before the file does, or empty.
  std::string damage;
};

}  // namespace rushlight::tasks
