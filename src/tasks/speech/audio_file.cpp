#include "support/error.h"
#include "tasks/speech/decoders.h"
#include "tasks/speech/joined_files.h"

namespace rushlight::tasks {
namespace {

std::unique_ptr<Audio> open_decoder(const AudioBytes& bytes) {
  if (bytes.size() == 0) fail("expected audio, found an empty file");
  try {
    return open_with_sndfile(bytes);
  } catch (const Error& refusal) {
    return open_with_ffmpeg(bytes, refusal.what());
  }
}

// Plays concatenated files in order, each resampled to the same rate.
class Playlist final : public Audio {
 public:
  Playlist(JoinedFiles files, int rate) : files_(std::move(files)) {
    sample_rate_ = rate;
    open_next();
    if (files_.parts.size() == 1) duration_ = current_->duration();
  }

  size_t read(std::span<float> samples) override {
    size_t done = current_->read(samples);
    while (done < samples.size() && next_ < files_.parts.size() && current_->damage().empty()) {
      try {
        open_next();
      } catch (const Error& error) {
        files_ = {{}, error.what()};
        break;
      }
      done += current_->read(samples.subspan(done));
    }
    damage_ = current_->damage().empty() ? files_.damage : current_->damage();
    return done;
  }

 private:
  void open_next() { current_ = resampled(open_decoder(files_.parts[next_++]), sample_rate_); }

  JoinedFiles files_;
  size_t next_ = 0;
  std::unique_ptr<Audio> current_;
};

}  // namespace

std::unique_ptr<Audio> open_audio(const AudioBytes& bytes, int sample_rate) {
  return std::make_unique<Playlist>(split_joined_files(bytes), sample_rate);
}

}  // namespace rushlight::tasks
