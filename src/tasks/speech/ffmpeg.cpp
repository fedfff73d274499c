// Decodes with the `ffmpeg` program. It reads the file as its standard input, and writes floats to
// a pipe as an AU stream, whose header gives the rate and the channels.
#include <sstream>
#include <vector>

#include <sndfile.h>

#include "os/process.h"
#include "support/error.h"
#include "tasks/speech/decoders.h"
#include "tasks/speech/joined_files.h"

namespace rushlight::tasks {
namespace {

// FFmpeg's names for the containers that it may read. None names another file or a URL, except for
// MOV's data references, which FFmpeg follows only when told to.
constexpr const char* kContainers = "mov,matroska,aac,amr,caf,wav,flac,ogg,mp3";
constexpr std::string_view kOwnFormats = "WAV, FLAC, Ogg or MP3";
constexpr std::string_view kFurtherFormats = "M4A, MP4, MOV, 3GP, WebM, Matroska, AAC, AMR or CAF";

// Opened as a file, not as a pipe, the input can seek to an index at its end.
std::string input_of(const AudioBytes& bytes) {
  return fmt::format("subfile,,start,{},end,{},,:file:/dev/fd/0", bytes.start(),
                     bytes.start() + bytes.size());
}

std::vector<std::string> command_for(const AudioBytes& bytes) {
  // With -xerror it stops at the first damaged packet, which it would otherwise leave out.
  std::vector<std::string> command = {"ffmpeg", "-nostdin", "-loglevel", "error", "-xerror"};
  const auto add = [&](std::initializer_list<std::string> words) {
    command.insert(command.end(), words);
  };
  // It holds all the silence for a gap at once, and a file may claim a gap of any length.
  add({"-max_alloc", std::to_string(256 << 20)});
  add({"-protocol_whitelist", "subfile,file", "-format_whitelist", kContainers});
  add({"-i", input_of(bytes)});
  // Every sound track whose codec it knows. AU takes only one, so none is passed over unheard.
  add({"-map", "0:a:u", "-map_metadata", "-1"});
  // Silence fills a late start or a gap, so that the times are those of the picture.
  if (has_timestamps(bytes)) add({"-filter:a", "aresample=async=1:first_pts=0"});
  add({"-codec:a", "pcm_f32be", "-f", "au", "pipe:1"});
  return command;
}

class Ffmpeg final : public Audio {
 public:
  Ffmpeg(const AudioBytes& bytes, std::string_view refusal) : input_(input_of(bytes)) {
    os::File pipe = value_of(child_.start(command_for(bytes), {}, &bytes.file()));
    SF_INFO info{};
    stream_.reset(sf_open_fd(pipe.release(), SFM_READ, &info, /*close_desc=*/SF_TRUE));
    sample_rate_ = info.samplerate;
    channels_ = info.channels;
    if (!child_.has_started()) {
      fail(
          "expected {}, found something else or a damaged file ({}); to read {}, install FFmpeg, "
          "so that `ffmpeg` is on PATH",
          kOwnFormats, refusal, kFurtherFormats);
    }
    if (stream_ != nullptr) return;
    child_.kill();
    if (!log_line("one stream").empty()) {
      fail(
          "expected one sound track, found several; copy out the one that you want, as with: "
          "ffmpeg -i FILE -map 0:a:0 -codec copy track.mka");
    }
    if (!log_line("matches no streams").empty()) fail("expected a sound track, found none");
    fail("expected {}, or else {}; found something else or a damaged file (FFmpeg: {})",
         kOwnFormats, kFurtherFormats, log_line(""));
  }

  size_t read(std::span<float> samples) override {
    if (stream_ == nullptr) return 0;
    const sf_count_t count = sf_read_float(stream_.get(), samples.data(), std::ssize(samples));
    has_sound_ = has_sound_ || count > 0;
    if (count < std::ssize(samples)) finish();
    return count;
  }

 private:
  void finish() {
    stream_.reset();
    const int status = child_.wait();
    // The Matroska reader reports what it skips or misses, and then carries on as if all were well.
    // Other errors that do not stop FFmpeg concern a picture or the metadata.
    const std::string reason = log_line(status == 0 ? "[matroska" : "");
    if (!reason.empty()) {
      damage_ = "FFmpeg: " + reason;
    } else if (status != 0) {
      damage_ = "FFmpeg " + child_.ending();
    } else if (!log_line("Failed to compensate").empty()) {
      damage_ = "its sound has a gap that is too long to fill with silence";
    } else if (!has_sound_) {
      damage_ = "its sound track is empty, or is kept in another file";
    }
  }

  // The first line of the log that holds `phrase`, without the source that FFmpeg puts before it.
  std::string log_line(std::string_view phrase) const {
    constexpr size_t kMaxBytes = 511;
    std::istringstream log(child_.log());
    for (std::string text; std::getline(log, text);) {
      std::string_view line = text;
      if (line.find(phrase) == std::string_view::npos) continue;
      if (line.starts_with(input_ + ": ")) line.remove_prefix(input_.size() + 2);
      if (const size_t end = line.find("] "); line.starts_with('[') && end < line.size())
        line.remove_prefix(end + 2);
      return std::string(line.substr(0, kMaxBytes));
    }
    return {};
  }

  std::string input_;
  os::ChildProcess child_;
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> stream_{nullptr, sf_close};
  bool has_sound_ = false;
};

}  // namespace

std::unique_ptr<Audio> open_with_ffmpeg(const AudioBytes& bytes, std::string_view refusal) {
  return std::make_unique<Ffmpeg>(bytes, refusal);
}

}  // namespace rushlight::tasks
