#pragma once

#include <filesystem>

#include "tasks/speech/audio.h"

namespace rushlight::tasks {

/// The file's sound, downmixed and at this rate. "-" is standard input.
std::unique_ptr<Audio> open_audio(const std::filesystem::path& path, int sample_rate);

}  // namespace rushlight::tasks
