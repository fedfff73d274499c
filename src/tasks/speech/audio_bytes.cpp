#include "tasks/speech/audio_bytes.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include <sys/stat.h>
#include <unistd.h>

#include "support/error.h"
#include "support/open_file.h"

namespace rushlight::tasks {
namespace {

OpenFile spooled(std::FILE* pipe) {
  OpenFile copy = temporary_file();
  std::array<char, 1 << 16> buffer;
  while (std::feof(pipe) == 0) {
    const size_t count = std::fread(buffer.data(), 1, buffer.size(), pipe);
    if (std::ferror(pipe) != 0) fail("cannot read it: {}", std::strerror(errno));
    if (std::fwrite(buffer.data(), 1, count, copy.get()) != count || std::fflush(copy.get()) != 0)
      fail("cannot copy it to a temporary file: {}", std::strerror(errno));
  }
  return copy;
}

}  // namespace

AudioBytes::AudioBytes(const std::filesystem::path& path)
    : file_(path == "-" ? spooled(stdin) : owned(std::fopen(path.c_str(), "rbe"), "read it")) {
  struct stat facts = {};
  if (fstat(fileno(file_.get()), &facts) == 0 && !S_ISREG(facts.st_mode))
    file_ = spooled(file_.get());
  if (fstat(fileno(file_.get()), &facts) != 0) fail("cannot read it: {}", std::strerror(errno));
  size_ = facts.st_size;
}

int64_t AudioBytes::seek(int64_t offset, int whence) {
  const int64_t origin = whence == SEEK_SET ? 0 : (whence == SEEK_CUR ? position_ : size_);
  if (offset < -origin || offset > INT64_MAX - origin) return -1;
  return position_ = origin + offset;
}

int64_t AudioBytes::read(void* to, int64_t count) {
  count = std::min(count, size_ - position_);
  const int64_t done =
      count <= 0 ? 0
                 : std::max<int64_t>(pread(fileno(file_.get()), to, count, start_ + position_), 0);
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
