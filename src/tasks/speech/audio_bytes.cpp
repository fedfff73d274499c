#include "tasks/speech/audio_bytes.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <numeric>

#include <sys/stat.h>
#include <unistd.h>

#include "support/error.h"

namespace rushlight::tasks {
namespace {

std::shared_ptr<std::FILE> owned(std::FILE* file, std::string_view action) {
  if (file == nullptr) fail("cannot {}: {}", action, std::strerror(errno));
  return {file, [](std::FILE* open) { std::fclose(open); }};
}

std::shared_ptr<std::FILE> spooled(std::FILE* pipe) {
  std::shared_ptr<std::FILE> copy = owned(std::tmpfile(), "make a temporary file");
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
    : file_(path == "-" ? spooled(stdin) : owned(std::fopen(path.c_str(), "rb"), "read it")) {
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

// RFC 3533, section 6, has the layout of a page.
AudioBytes::Streams AudioBytes::streams() const {
  constexpr int kFlags = 5, kFirstPage = 2, kLastPage = 4, kSegmentCount = 26, kHeaderSize = 27;
  Streams found;
  int64_t begin = 0;
  int64_t at = 0;
  for (int flags = kFirstPage; at < size_;) {
    std::array<uint8_t, kHeaderSize + 255> page{};
    part(at, size_).read(page.data(), page.size());
    const bool is_page = std::memcmp(page.data(), "OggS", 4) == 0;
    if (at == 0 && !is_page) return {{*this}};
    const auto sizes = std::span(page).subspan(kHeaderSize, page[kSegmentCount]);
    const int64_t end =
        std::accumulate(sizes.begin(), sizes.end(), at + kHeaderSize + std::ssize(sizes));
    if (!is_page || end > size_) {
      // Taggers append to files that are whole.
      if (is_page || (flags & kLastPage) == 0)
        found.damage = fmt::format("no whole page at byte {}", at);
      break;
    }
    if ((page[kFlags] & kFirstPage) != 0 && (flags & kFirstPage) == 0) {
      found.parts.push_back(part(begin, at));
      begin = at;
    }
    flags = page[kFlags];
    at = end;
  }
  found.parts.push_back(part(begin, at > 0 ? at : size_));
  return found;
}

}  // namespace rushlight::tasks
