#include "tasks/speech/audio_file.h"

#include <algorithm>
#include <numeric>

#include <sndfile.h>

#include "support/error.h"

namespace rushlight::tasks {
namespace {

AudioBytes& bytes_at(void* context) { return *static_cast<AudioBytes*>(context); }

class SoundFile final : public Audio {
 public:
  explicit SoundFile(AudioBytes bytes) : bytes_(std::move(bytes)), file_(nullptr, sf_close) {
    SF_VIRTUAL_IO access = {
        .get_filelen = [](void* self) -> sf_count_t { return bytes_at(self).size(); },
        .seek = [](sf_count_t offset, int whence, void* self) -> sf_count_t {
          return bytes_at(self).seek(offset, whence);
        },
        .read = [](void* to, sf_count_t count, void* self) -> sf_count_t {
          return bytes_at(self).read(to, count);
        },
        .tell = [](void* self) -> sf_count_t { return bytes_at(self).seek(0, SEEK_CUR); }};
    file_.reset(sf_open_virtual(&access, SFM_READ, &info_, &bytes_));
    if (file_ != nullptr) return;
    fail("expected WAV, FLAC, Ogg or MP3 audio, found {}",
         bytes_.size() == 0
             ? "an empty file"
             : fmt::format("something else or a damaged file ({})", sf_strerror(nullptr)));
  }

  int container() const { return info_.format & SF_FORMAT_TYPEMASK; }
  int sample_rate() const override { return info_.samplerate; }
  double duration() const override {
    return info_.frames == SF_COUNT_MAX ? 0 : static_cast<double>(info_.frames) / info_.samplerate;
  }
  std::string damage() const override { return damage_; }

  size_t read(std::span<float> samples) override {
    const auto channels = static_cast<size_t>(info_.channels);
    frames_.resize(kPieceFrames * channels);
    size_t done = 0;
    while (done < samples.size() && damage_.empty()) {
      const auto wanted = static_cast<sf_count_t>(std::min(kPieceFrames, samples.size() - done));
      const sf_count_t count = sf_readf_float(file_.get(), frames_.data(), wanted);
      for (const float* frame = frames_.data(); frame < frames_.data() + count * channels;
           frame += channels)
        samples[done++] =
            std::accumulate(frame, frame + channels, 0.0F) / static_cast<float>(channels);
      position_ += count;
      if (sf_error(file_.get()) != SF_ERR_NO_ERROR) damage_ = sf_strerror(file_.get());
      if (count > 0) continue;
      if (damage_.empty()) damage_ = shortfall();
      break;
    }
    return done;
  }

 private:
  std::string shortfall() const {
    if (info_.frames != SF_COUNT_MAX && position_ < info_.frames)
      return fmt::format("its header promises {:.2f} s", duration());
    if (container() != SF_FORMAT_WAV && container() != SF_FORMAT_WAVEX) return {};
    // libsndfile cuts a WAV's length down to its file's. Writers to pipes give 2 or 4 GiB for
    // "any".
    constexpr int64_t kAnyLength = 0x7FFF0000;
    constexpr int64_t kLargestHeader = 8192;
    SF_CHUNK_INFO data = {.id = "data", .id_size = 4};
    const SF_CHUNK_ITERATOR* chunk = sf_get_chunk_iterator(file_.get(), &data);
    if (chunk != nullptr && sf_get_chunk_size(chunk, &data) == SF_ERR_NO_ERROR &&
        data.datalen > bytes_.size() && data.datalen < kAnyLength) {
      return fmt::format("its header promises {} bytes", data.datalen);
    }
    if (position_ > 0 || bytes_.size() <= kLargestHeader) return {};
    return fmt::format("its header counts no samples in {} bytes", bytes_.size());
  }

  AudioBytes bytes_;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file_;
  std::vector<float> frames_;
  sf_count_t position_ = 0;
  std::string damage_;
};

// A file's streams one after another, each brought to the same rate.
class Playlist final : public Audio {
 public:
  Playlist(AudioBytes::Streams streams, int rate) : streams_(std::move(streams)), rate_(rate) {
    open_next();
    if (streams_.parts.size() == 1) duration_ = current_->duration();
  }

  int sample_rate() const override { return rate_; }
  double duration() const override { return duration_; }
  std::string damage() const override {
    return current_->damage().empty() ? streams_.damage : current_->damage();
  }

  size_t read(std::span<float> samples) override {
    size_t done = current_->read(samples);
    while (done < samples.size() && next_ < streams_.parts.size() && current_->damage().empty()) {
      try {
        open_next();
      } catch (const Error& error) {
        streams_ = {{}, error.what()};
        break;
      }
      done += current_->read(samples.subspan(done));
    }
    return done;
  }

 private:
  void open_next() {
    const AudioBytes& bytes = streams_.parts[next_++];
    auto file = std::make_unique<SoundFile>(bytes);
    current_ =
        resampled(file->container() == SF_FORMAT_MPEG ? open_mp3(bytes) : std::move(file), rate_);
  }

  AudioBytes::Streams streams_;
  int rate_;
  double duration_ = 0;
  size_t next_ = 0;
  std::unique_ptr<Audio> current_;
};

}  // namespace

std::unique_ptr<Audio> open_audio(const std::filesystem::path& path, int sample_rate) {
  return std::make_unique<Playlist>(AudioBytes(path).streams(), sample_rate);
}

}  // namespace rushlight::tasks
