#include "tasks/speech/audio_window.h"

namespace rushlight::tasks {

AudioWindow::AudioWindow(Audio& audio, size_t size, Progress progress)
    : audio_(audio), size_(size), progress_(std::move(progress)) {
  advance(0);
}

void AudioWindow::advance(size_t count) {
  start_ += count;
  held_.erase(held_.begin(), held_.begin() + static_cast<ptrdiff_t>(count));
  if (progress_) progress_(start(), audio_.duration());
  if (has_ended_) return;
  const size_t kept = held_.size();
  held_.resize(size_ + 1);
  held_.resize(kept + audio_.read(std::span(held_).subspan(kept)));
  has_ended_ = is_last();
  require_finite(std::span(held_).subspan(kept), start_ + kept, sample_rate());
}

}  // namespace rushlight::tasks
