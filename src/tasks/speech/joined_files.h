// Splits concatenated audio files. libsndfile and FFmpeg would silently read only the first.
#pragma once

#include <string>
#include <vector>

#include "tasks/speech/audio_bytes.h"

namespace rushlight::tasks {

struct JoinedFiles {
  std::vector<AudioBytes> parts;
  /// Why the last one is not whole, where its decoder would not notice; or empty.
  std::string damage;
};

/// There is always at least one part. MP3 and AAC are bare frames, which need no splitting.
JoinedFiles split_joined_files(const AudioBytes& bytes);

/// Whether it is of the MP4 or the Matroska family, whose packets say when they are to be played.
bool has_timestamps(const AudioBytes& bytes);

}  // namespace rushlight::tasks
