#include "tasks/speech/downmix.h"

#include <algorithm>
#include <numeric>

namespace rushlight::tasks {
namespace {

// Inverting must give this many times the energy. For two equal channels that is a correlation
// below -2/3, which microphones that merely stand apart seldom reach.
constexpr double kGainToInvert = 5;
// The plain mean is restored once it is clearly louder. The margin keeps a pause from switching it.
constexpr double kGainToRestore = 1.5;
constexpr int kMaxBlockSamples = 1 << 20;

float mix(const std::vector<float>& samples, size_t at, const std::vector<float>& signs) {
  return std::inner_product(signs.begin(), signs.end(), &samples[at], 0.0F);
}

}  // namespace

Downmix::Downmix(int sample_rate, int channels)
    : stride_(channels),
      block_size_(stride_ * std::max(std::min(sample_rate / 2, kMaxBlockSamples / channels), 1)),
      // Energy is measured where speech has most of its own, and hum and hiss have little.
      filters_(stride_, BandPass(700, 0.4, sample_rate)),
      signs_(stride_, 1) {}

void Downmix::push(std::span<const float> samples, bool is_last, std::vector<float>& mono) {
  if (stride_ == 1) {
    mono.insert(mono.end(), samples.begin(), samples.end());
    return;
  }
  for (const float sample : samples) {
    block_.push_back(sample);
    if (block_.size() == block_size_) mix_block(mono);
  }
  if (is_last) mix_block(mono);
}

void Downmix::mix_block(std::vector<float>& mono) {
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
  for (size_t at = 0; at < block_.size(); at += stride_)
    mono.push_back(mix(block_, at, signs_) / static_cast<float>(stride_));
  block_.clear();
}

double Downmix::energy(const Signs& signs) const {
  double total = 0;
  for (size_t at = 0; at < filtered_.size(); at += stride_) {
    const double sum = mix(filtered_, at, signs);
    total += sum * sum;
  }
  return total;
}

double Downmix::covariance(size_t first, size_t second) const {
  double total = 0;
  for (size_t at = 0; at < filtered_.size(); at += stride_)
    total += filtered_[at + first] * filtered_[at + second];
  return total;
}

// The signs that put every channel in phase with the loudest, and leave the first as it is.
Downmix::Signs Downmix::aligned_signs() const {
  std::vector<double> energies(stride_);
  for (size_t c = 0; c < stride_; ++c) energies[c] = covariance(c, c);
  const size_t loudest = std::ranges::max_element(energies) - energies.begin();
  const bool is_first_opposed = covariance(loudest, 0) < 0;
  Signs signs(stride_);
  for (size_t c = 0; c < stride_; ++c)
    signs[c] = (covariance(loudest, c) < 0) == is_first_opposed ? 1 : -1;
  return signs;
}

}  // namespace rushlight::tasks
