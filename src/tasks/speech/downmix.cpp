// Downmixing averages the channels. A channel with reversed polarity would cancel the others, so
// the channels to invert are chosen again for each half second.
#include <algorithm>
#include <numeric>
#include <vector>

#include "tasks/speech/audio.h"
#include "tasks/speech/band_pass.h"

namespace rushlight::tasks {
namespace {

// Inverting must give this many times the energy. For two equal channels that is a correlation
// below -2/3, which microphones that merely stand apart seldom reach.
constexpr double kGainToInvert = 5;
// The plain mean is restored once it is clearly louder. The margin keeps a pause from switching it.
constexpr double kGainToRestore = 1.5;
constexpr int kMaxBlockSamples = 1 << 20;

using Signs = std::vector<float>;

class Downmix final : public Audio {
 public:
  explicit Downmix(std::unique_ptr<Audio> source)
      : source_(std::move(source)),
        stride_(source_->channels()),
        block_frames_(std::max(
            std::min(source_->sample_rate() / 2, kMaxBlockSamples / source_->channels()), 1)),
        // Energy is measured where speech has most of its own, and hum and hiss have little.
        filters_(stride_, BandPass(700, 0.4, source_->sample_rate())),
        signs_(stride_, 1) {
    sample_rate_ = source_->sample_rate();
    duration_ = source_->duration();
  }

  size_t read(std::span<float> samples) override {
    size_t done = 0;
    while (done < samples.size() && (position_ < block_.size() || read_block())) {
      samples[done++] = mix(block_, position_, signs_) / static_cast<float>(stride_);
      position_ += stride_;
    }
    return done;
  }

 private:
  static float mix(const std::vector<float>& samples, size_t at, const Signs& signs) {
    return std::inner_product(signs.begin(), signs.end(), &samples[at], 0.0F);
  }

  bool read_block() {
    if (has_ended_) return false;
    block_.resize(block_frames_ * stride_);
    block_.resize(source_->read(block_));
    damage_ = source_->damage();
    has_ended_ = block_.size() < block_frames_ * stride_;
    position_ = 0;
    filtered_.resize(block_.size());
    for (size_t at = 0; at < block_.size(); at += stride_) {
      for (size_t c = 0; c < stride_; ++c)
        filtered_[at + c] = static_cast<float>(filters_[c](block_[at + c]));
    }
    const Signs mean(stride_, 1);
    if (signs_ != mean && energy(mean) > kGainToRestore * energy(signs_)) signs_ = mean;
    if (Signs aligned = aligned_signs();
        aligned != signs_ && energy(aligned) > kGainToInvert * energy(signs_))
      signs_ = std::move(aligned);
    return !block_.empty();
  }

  double energy(const Signs& signs) const {
    double total = 0;
    for (size_t at = 0; at < filtered_.size(); at += stride_) {
      const double sum = mix(filtered_, at, signs);
      total += sum * sum;
    }
    return total;
  }

  double covariance(size_t first, size_t second) const {
    double total = 0;
    for (size_t at = 0; at < filtered_.size(); at += stride_)
      total += filtered_[at + first] * filtered_[at + second];
    return total;
  }

  // The signs that put every channel in phase with the loudest, and leave the first as it is.
  Signs aligned_signs() const {
    std::vector<double> energies(stride_);
    for (size_t c = 0; c < stride_; ++c) energies[c] = covariance(c, c);
    const size_t loudest = std::ranges::max_element(energies) - energies.begin();
    const bool is_first_opposed = covariance(loudest, 0) < 0;
    Signs signs(stride_);
    for (size_t c = 0; c < stride_; ++c)
      signs[c] = (covariance(loudest, c) < 0) == is_first_opposed ? 1 : -1;
    return signs;
  }

  std::unique_ptr<Audio> source_;
  size_t stride_;  // The source's count of channels.
  size_t block_frames_;
  std::vector<BandPass> filters_;
  Signs signs_;
  std::vector<float> block_;
  std::vector<float> filtered_;
  size_t position_ = 0;
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<Audio> downmixed(std::unique_ptr<Audio> source) {
  if (source->channels() == 1) return source;
  return std::make_unique<Downmix>(std::move(source));
}

}  // namespace rushlight::tasks
