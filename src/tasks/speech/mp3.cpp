#include "support/error.h"
#include "tasks/speech/decoders.h"

#ifdef RUSHLIGHT_HAS_MPG123
#include <mpg123.h>
#endif

namespace rushlight::tasks {

#ifdef RUSHLIGHT_HAS_MPG123
namespace {

constexpr int kChannels = 2;

class Mp3 final : public Audio {
 public:
  explicit Mp3(AudioBytes bytes)
      : bytes_(std::move(bytes)), decoder_(mpg123_new(nullptr, nullptr), mpg123_delete) {
    if (decoder_ == nullptr) throw std::bad_alloc();
    const auto read = [](void* self, void* to, size_t count) -> ssize_t {
      return static_cast<AudioBytes*>(self)->read(to, static_cast<int64_t>(count));
    };
    const auto seek = [](void* self, off_t offset, int whence) -> off_t {
      return static_cast<AudioBytes*>(self)->seek(offset, whence);
    };
    long rate = 0;
    int encoding = 0;
    mpg123_handle* decoder = decoder_.get();
    // Two channels throughout, since joined files may differ in how many they have.
    require(mpg123_param(decoder, MPG123_ADD_FLAGS,
                         MPG123_QUIET | MPG123_FORCE_STEREO | MPG123_FORCE_FLOAT, 0));
    require(mpg123_replace_reader_handle(decoder, read, seek, nullptr));
    require(mpg123_open_handle(decoder, &bytes_));
    require(mpg123_getformat(decoder, &rate, &channels_, &encoding));
    sample_rate_ = static_cast<int>(rate);
    if (channels_ != kChannels || encoding != MPG123_ENC_FLOAT_32)
      fail("this libmpg123 cannot decode to floats");
    long padding = -1;
    length_ = std::max<int64_t>(mpg123_length(decoder), 0);
    // Only the header that tells the encoder's padding also tells the true length.
    is_length_stated_ =
        mpg123_getstate(decoder, MPG123_ENC_PADDING, &padding, nullptr) == MPG123_OK &&
        padding >= 0;
    duration_ = static_cast<double>(length_) / sample_rate_;
  }

  size_t read(std::span<float> samples) override {
    size_t done = 0;
    while (done < samples.size() && !has_ended_) {
      size_t bytes = 0;
      const int outcome =
          mpg123_read(decoder_.get(), &samples[done], samples.subspan(done).size_bytes(), &bytes);
      done += bytes / sizeof(float);
      position_ += static_cast<int64_t>(bytes / sizeof(float)) / kChannels;
      has_ended_ = outcome != MPG123_OK;
      if (outcome == MPG123_NEW_FORMAT) {
        damage_ = "its sample rate changes there";
      } else if (has_ended_ && is_length_stated_ && position_ + sample_rate_ / 10 < length_) {
        damage_ = fmt::format("its header promises {:.2f} s", duration());
      } else if (has_ended_ && outcome != MPG123_DONE && bytes_.seek(0, SEEK_CUR) < bytes_.size()) {
        damage_ = mpg123_strerror(decoder_.get());
      }
    }
    return done;
  }

 private:
  void require(int outcome) const {
    if (outcome != MPG123_OK) fail("cannot read the MP3: {}", mpg123_strerror(decoder_.get()));
  }

  AudioBytes bytes_;
  std::unique_ptr<mpg123_handle, void (*)(mpg123_handle*)> decoder_;
  int64_t length_ = 0;
  int64_t position_ = 0;
  bool is_length_stated_ = false;
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<Audio> open_mp3(const AudioBytes& bytes) { return std::make_unique<Mp3>(bytes); }

#else

std::unique_ptr<Audio> open_mp3(const AudioBytes& /*bytes*/) {
  fail("this build was made without libmpg123, which reads MP3");
}

#endif

}  // namespace rushlight::tasks
