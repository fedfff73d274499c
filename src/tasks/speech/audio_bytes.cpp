#include "tasks/speech/audio_bytes.h"

#include <algorithm>

#include "os/tool_files.h"
#include "support/error.h"

namespace rushlight::tasks {

AudioBytes::AudioBytes(const std::filesystem::path& path)
    : file_(std::make_shared<os::File>(value_of(os::open_seekable(path)))),
      size_(value_of(file_->info()).size) {}

AudioBytes::AudioBytes(std::span<const std::byte> contents)
    : file_(std::make_shared<os::File>(value_of(os::temporary_file()))),
      size_(std::ssize(contents)) {
  require_ok(file_->write_at(0, contents));
}

int64_t AudioBytes::seek(int64_t offset, int whence) {
  const int64_t origin = whence == SEEK_SET ? 0 : (whence == SEEK_CUR ? position_ : size_);
  if (offset < -origin || offset > INT64_MAX - origin) return -1;
  return position_ = origin + offset;
}

int64_t AudioBytes::read(void* to, int64_t count) {
  const size_t wanted = std::max<int64_t>(std::min(count, size_ - position_), 0);
  const auto result = file_->read_at(start_ + position_, {static_cast<std::byte*>(to), wanted});
  const auto done = static_cast<int64_t>(result.ok() ? *result : 0);
  position_ += done;
  return done;
}

AudioBytes AudioBytes::part(int64_t begin, int64_t end) const {
  AudioBytes result = *this;
  result.start_ = start_ + begin;
  result.size_ = end - begin;
  result.position_ = 0;
  return result;
}

std::string AudioBytes::peek(int64_t offset, int64_t count) const {
  std::string text(count, '\0');
  text.resize(part(offset, size_).read(text.data(), count));
  return text;
}

}  // namespace rushlight::tasks
