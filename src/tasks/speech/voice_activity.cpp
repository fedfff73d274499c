#include "tasks/speech/voice_activity.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tasks/speech/band_pass.h"

namespace rushlight::tasks {
namespace {

constexpr size_t kFramesPerSecond = 50;

size_t frame_size(int sample_rate) { return std::max<size_t>(sample_rate / kFramesPerSecond, 1); }

// Starting from the first sample's level keeps a constant offset from ringing like a click.
std::vector<float> band_of(std::span<const float> samples, BandPass filter) {
  BandPass again = filter;
  std::vector<float> band(samples.size());
  for (size_t i = 0; i < samples.size(); ++i)
    band[i] = static_cast<float>(again(filter(samples[i] - samples[0])));
  return band;
}

double dot(std::span<const float> first, std::span<const float> second) {
  return std::inner_product(first.begin(), first.end(), second.begin(), 0.0);
}

// For each frame, whether the tenth of a second from there is louder, in some octave, than a moment
// shortly before it and one shortly after it. Noise that starts, stops or fades has only one of
// them.
std::vector<bool> active_frames(std::span<const float> samples, int sample_rate) {
  constexpr size_t kSpan = kFramesPerSecond / 10;
  constexpr size_t kReach = kFramesPerSecond;
  constexpr size_t kMinFrames = 3 * kSpan;
  // Over that span, the energy of steady noise in the narrowest band varies about threefold.
  constexpr double kRise = 4;
  // A band with less of the energy than this holds only rounding errors.
  constexpr double kMinShare = 1e-9;

  const size_t frame = frame_size(sample_rate);
  const size_t frames = samples.size() / frame;
  if (frames < kSpan || is_digital_silence(samples)) return {};
  std::vector<bool> active(frames - kSpan + 1, frames < kMinFrames);
  const double floor = kMinShare * dot(samples, samples) / static_cast<double>(frames);
  for (const double hertz : {400, 800, 1600, 3200}) {
    const std::vector<float> band = band_of(samples, BandPass(hertz, 0.8, sample_rate));
    std::vector<double> levels(active.size());
    for (size_t i = 0; i < levels.size(); ++i) {
      const auto span = std::span(band).subspan(i * frame, kSpan * frame);
      levels[i] = dot(span, span) + floor;
    }
    for (size_t i = 0; i < levels.size(); ++i) {
      const auto before = std::span(levels).first(i + 1).last(std::min(i + 1, kReach));
      const auto after = std::span(levels).subspan(i, std::min(levels.size() - i, kReach));
      const bool rises = levels[i] > kRise * std::ranges::min(before);
      const bool falls = levels[i] > kRise * std::ranges::min(after);
      // A word may be cut off by either end of the samples.
      if ((rises && (falls || after.size() < kReach)) || (falls && before.size() < kReach))
        active[i] = true;
    }
  }
  return active;
}

// Whether the first `size` samples correlate well with those one period of a voice later.
bool has_pitch(std::span<const float> samples, size_t size, size_t shortest, size_t longest) {
  constexpr double kMinCorrelation = 0.6;
  const auto first = samples.first(size);
  const double energy = dot(first, first);
  for (size_t period = shortest; period <= longest; ++period) {
    const auto later = samples.subspan(period, size);
    if (dot(first, later) > kMinCorrelation * std::sqrt(energy * dot(later, later))) return true;
  }
  return false;
}

}  // namespace

bool is_digital_silence(std::span<const float> samples) {
  constexpr float kDither = 4.0F / 32768;
  if (samples.empty()) return true;
  const auto [low, high] = std::ranges::minmax(samples);
  return high - low <= kDither;
}

std::vector<SampleRange> find_activity(std::span<const float> samples, int sample_rate) {
  const size_t frame = frame_size(sample_rate);
  // A margin keeps the faint start and end of a word. With both, a gap is 4 s.
  const size_t margin = frame * kFramesPerSecond / 2;
  const size_t min_gap = 3 * frame * kFramesPerSecond;
  const std::vector<bool> active = active_frames(samples, sample_rate);
  std::vector<SampleRange> sounds;
  for (size_t i = 0; i < active.size(); ++i) {
    if (!active[i]) continue;
    const size_t begin = std::max(i * frame, margin) - margin;
    if (sounds.empty() || begin >= sounds.back().end + min_gap)
      sounds.push_back({begin < min_gap + margin && sounds.empty() ? 0 : begin, 0});
    sounds.back().end = std::min(i * frame + margin, samples.size());
  }
  if (!sounds.empty() && samples.size() - sounds.back().end < min_gap + margin)
    sounds.back().end = samples.size();
  return sounds;
}

bool has_voice(std::span<const float> samples, int sample_rate) {
  constexpr int kHighestPitch = 400, kLowestPitch = 60;
  constexpr int kFramesOfAVowel = 3;
  const size_t frame = frame_size(sample_rate);
  const std::vector<bool> active = active_frames(samples, sample_rate);
  const std::vector<float> band = band_of(samples, BandPass(800, 0.3, sample_rate));
  int run = 0;
  for (size_t i = 0; i < active.size() && run < kFramesOfAVowel; ++i) {
    const bool is_voiced =
        active[i] && has_pitch(std::span(band).subspan(i * frame), 2 * frame,
                               sample_rate / kHighestPitch, sample_rate / kLowestPitch);
    run = is_voiced ? run + 1 : 0;
  }
  return run == kFramesOfAVowel;
}

size_t pause_near(size_t time, size_t reach, std::span<const float> samples, size_t second) {
  const size_t half = second / 20;
  size_t best = time;
  double least = INFINITY;
  for (size_t at = std::max(time, reach + half) - reach;
       at <= time + reach && at + half <= samples.size(); at += half / 5 + 1) {
    double energy = 1e-6;
    for (const float sample : samples.subspan(at - half, 2 * half)) energy += sample * sample;
    // Of pauses that are about as quiet, the nearest.
    const double cost =
        energy * static_cast<double>(reach + std::max(at, time) - std::min(at, time));
    if (cost >= least) continue;
    least = cost;
    best = at;
  }
  return best;
}

}  // namespace rushlight::tasks
