#pragma once

#include "tasks/speech/audio.h"
#include "tasks/speech/audio_bytes.h"

namespace rushlight::tasks {

/// The mean of the file's channels, at this rate.
std::unique_ptr<Audio> open_audio(const std::filesystem::path& path, int sample_rate);

/// libsndfile stops at the length that it estimates for an MP3, which may be a fraction of it.
std::unique_ptr<Audio> open_mp3(const AudioBytes& bytes);

}  // namespace rushlight::tasks
