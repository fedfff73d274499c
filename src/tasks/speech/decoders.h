// The ways to decode one audio file. Each gives all of its channels, at its own rate, and throws if
// it cannot read the file at all.
#pragma once

#include <string_view>

#include "tasks/speech/audio.h"
#include "tasks/speech/audio_bytes.h"

namespace rushlight::tasks {

/// WAV, FLAC, Ogg, MP3 and whatever else libsndfile knows.
std::unique_ptr<Audio> open_with_sndfile(const AudioBytes& bytes);

/// libsndfile stops at the length that it estimates for an MP3, which may be a fraction of it.
std::unique_ptr<Audio> open_mp3(const AudioBytes& bytes);

/// Runs the `ffmpeg` program, which is neither linked nor shipped. `refusal` is why libsndfile
/// could not read the file, for the message if there is no such program.
std::unique_ptr<Audio> open_with_ffmpeg(const AudioBytes& bytes, std::string_view refusal);

}  // namespace rushlight::tasks
