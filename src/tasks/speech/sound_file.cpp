// Decodes with libsndfile, which believes a header that counts too few samples and says nothing of
// one that counts too many.
#include <algorithm>

#include <sndfile.h>

#include "support/error.h"
#include "tasks/speech/decoders.h"

namespace rushlight::tasks {
namespace {

// Whether the bytes that follow a WAV's counted samples are more samples, not a chunk or a tag.
bool holds_samples(const AudioBytes& rest) {
  constexpr int64_t kMaxPadding = 512;
  if (rest.size() <= kMaxPadding) return false;
  // A chunk of odd size is followed by a zero.
  const std::string head = rest.peek(rest.peek(0, 1) == std::string(1, '\0') ? 1 : 0, 8);
  if (head.size() < 8 || head.starts_with("ID3") || head == "APETAGEX") return false;
  int64_t size = 0;
  for (int i = 7; i >= 4; --i) size = size << 8 | static_cast<uint8_t>(head[i]);
  const auto is_printable = [](char c) { return c >= ' ' && c <= '~'; };
  return !std::all_of(head.begin(), head.begin() + 4, is_printable) || size > rest.size();
}

class SoundFile final : public Audio {
 public:
  /// libsndfile is told that the file has `length` bytes. `info` describes samples with no header.
  SoundFile(AudioBytes bytes, int64_t length, SF_INFO info = {})
      : bytes_(std::move(bytes)), length_(length), info_(info), file_(nullptr, sf_close) {
    SF_VIRTUAL_IO access = {
        .get_filelen = [](void* self) -> sf_count_t { return at(self).length_; },
        .seek = [](sf_count_t offset, int whence, void* self) -> sf_count_t {
          return at(self).bytes_.seek(offset, whence);
        },
        .read = [](void* to, sf_count_t count, void* self) -> sf_count_t {
          return at(self).bytes_.read(to, count);
        },
        .tell = [](void* self) -> sf_count_t { return at(self).bytes_.seek(0, SEEK_CUR); }};
    file_.reset(sf_open_virtual(&access, SFM_READ, &info_, this));
    if (file_ == nullptr) fail("{}", sf_strerror(nullptr));
    sample_rate_ = info_.samplerate;
    channels_ = info_.channels;
    expect_frames(info_.frames == SF_COUNT_MAX ? 0 : info_.frames);
  }

  int container() const { return info_.format & SF_FORMAT_TYPEMASK; }

  size_t read(std::span<float> samples) override {
    size_t done = 0;
    while (done < samples.size() && damage_.empty()) {
      const auto wanted = std::min(kChunkFrames, (samples.size() - done) / info_.channels);
      const sf_count_t count =
          sf_readf_float(file_.get(), &samples[done], static_cast<sf_count_t>(wanted));
      done += count * info_.channels;
      position_ += count;
      if (sf_error(file_.get()) != SF_ERR_NO_ERROR) damage_ = sf_strerror(file_.get());
      if (count > 0) continue;
      if (damage_.empty() && position_ < expected_frames_)
        damage_ = fmt::format("its header promises {:.2f} s", duration());
      break;
    }
    return done;
  }

  /// libsndfile cuts the header's count down to what the file holds, so this asks it again about a
  /// file that is said to be far longer.
  void expect_what_the_header_counts() {
    // Writers to pipes give 2 or 4 GiB for "any".
    constexpr int64_t kAnyLength = 0x7FFF0000;
    constexpr sf_count_t kRounding = 32;
    try {
      const sf_count_t counted =
          SoundFile(bytes_.part(0, length_), length_ + kAnyLength).expected_frames_;
      const double frame_bytes = static_cast<double>(length_) /
                                 static_cast<double>(std::max<sf_count_t>(expected_frames_, 1));
      if (counted > expected_frames_ + kRounding &&
          static_cast<double>(counted) * frame_bytes < kAnyLength)
        expect_frames(counted);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): such a header promises nothing.
    }
  }

  /// A recorder that is stopped short leaves a WAV's count at 0, or at its last update. If samples
  /// follow those that are counted, this gives them all. Otherwise it gives null.
  std::unique_ptr<Audio> with_uncounted_samples() {
    const int encoding = info_.format & SF_FORMAT_SUBMASK;
    if (encoding > SF_FORMAT_ALAW) {  // The later ones are coded in blocks.
      if (info_.frames == 0) fail("its header counts no samples");
      return nullptr;
    }
    const int64_t end = offset_of(info_.frames);
    const int64_t begin = offset_of(0);
    if (!holds_samples(bytes_.part(end, length_))) return nullptr;
    const int order = bytes_.peek(0, 4) == "RIFX" ? SF_ENDIAN_BIG : SF_ENDIAN_LITTLE;
    return std::make_unique<SoundFile>(bytes_.part(begin, length_), length_ - begin,
                                       SF_INFO{.samplerate = info_.samplerate,
                                               .channels = info_.channels,
                                               .format = SF_FORMAT_RAW | encoding | order});
  }

 private:
  static SoundFile& at(void* self) { return *static_cast<SoundFile*>(self); }

  void expect_frames(sf_count_t count) {
    expected_frames_ = count;
    duration_ = static_cast<double>(count) / sample_rate_;
  }

  int64_t offset_of(sf_count_t frame) {
    if (sf_seek(file_.get(), frame, SEEK_SET) < 0) fail("{}", sf_strerror(file_.get()));
    return bytes_.seek(0, SEEK_CUR);
  }

  AudioBytes bytes_;
  int64_t length_;
  SF_INFO info_;
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file_;
  sf_count_t expected_frames_ = 0;
  sf_count_t position_ = 0;
};

}  // namespace

std::unique_ptr<Audio> open_with_sndfile(const AudioBytes& bytes) {
  auto file = std::make_unique<SoundFile>(bytes, bytes.size());
  switch (file->container()) {
    case SF_FORMAT_MPEG: return open_mp3(bytes);
    case SF_FORMAT_WAV:
    case SF_FORMAT_WAVEX:
    case SF_FORMAT_RF64:
      if (auto whole = file->with_uncounted_samples()) return whole;
      [[fallthrough]];
    case SF_FORMAT_AIFF:
    case SF_FORMAT_AU:
    case SF_FORMAT_CAF: file->expect_what_the_header_counts(); [[fallthrough]];
    default: return file;
  }
}

}  // namespace rushlight::tasks
