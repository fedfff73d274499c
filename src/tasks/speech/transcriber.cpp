#include "rushlight/transcriber.h"

#include "support/error.h"
#include "tasks/speech/live.h"
#include "tasks/speech/recognizers.h"

namespace rushlight {

struct Transcriber::Parts {
  explicit Parts(Result<Model> model)
      : file(std::move(model), "speech recognition"),
        spellings(JsonDocument(file.tokenizer_json()).root()) {
    const JsonValue decoding = file.settings()["decoding"];
    if (decoding.string() == "whisper") {
      make_recognizer = tasks::whisper_recognizer;
    } else if (decoding.string() == "ctc") {
      make_recognizer = tasks::ctc_recognizer;
    } else if (decoding.string() != "token-and-duration") {
      decoding.reject("this release does not know that way to decode; upgrade it");
    }
  }

  int sample_rate() const { return static_cast<int>(file.count("sample_rate")); }

  bool is_whisper() const { return make_recognizer == tasks::whisper_recognizer; }

  std::unique_ptr<tasks::Recognizer> recognizer(const TranscribeOptions& options) {
    return make_recognizer({file, spellings}, options);
  }

  /// Whoever goes on with it must put it back, so an exception abandons it.
  std::unique_ptr<tasks::LiveTranscription> take_live() {
    if (live == nullptr) fail("no live transcription is under way; call start_live first");
    return std::move(live);
  }

  /// `name` starts the message of any failure.
  template <class Open>
  Transcript transcribe(const std::string& name, const Open& open,
                        const TranscribeOptions& options) {
    live.reset();
    std::string damage;
    Transcript transcript = with_context(name, [&] {
      const std::unique_ptr<tasks::Audio> audio = tasks::resampled(open(), sample_rate());
      tasks::AudioWindow window(*audio, file.count("window_samples"), options.progress);
      Transcript result =
          is_whisper() ? tasks::transcribe_with_whisper({file, spellings}, options, window)
                       : tasks::transcribe_by_time(*recognizer(options),
                                                   file.count("frame_samples"), options, window);
      result.duration = window.end();
      damage = audio->damage();
      return result;
    });
    if (options.progress) options.progress(transcript.duration, transcript.duration);
    if (damage.empty()) return transcript;
    const std::string message =
        fmt::format("{}: the audio is damaged or cut off, and only {:.2f} s could be read: {}",
                    name, transcript.duration, damage);
    throw DamagedAudioError(message, std::move(transcript));
  }

  tasks::TaskFile file;
  tasks::Spellings spellings;
  decltype(&tasks::transducer_recognizer) make_recognizer = tasks::transducer_recognizer;
  std::unique_ptr<tasks::LiveTranscription> live;
};

Transcriber::Transcriber(Result<Model> model) : parts_(std::make_unique<Parts>(std::move(model))) {}
Transcriber::Transcriber(Transcriber&& other) noexcept = default;
Transcriber& Transcriber::operator=(Transcriber&& other) noexcept = default;
Transcriber::~Transcriber() = default;

bool Transcriber::times_words() const { return !parts_->is_whisper(); }

Transcript Transcriber::transcribe(const std::filesystem::path& audio,
                                   const TranscribeOptions& options) {
  return parts_->transcribe(
      audio.string(),
      [&] { return tasks::open_audio(tasks::AudioBytes(audio), parts_->sample_rate()); }, options);
}

Transcript Transcriber::transcribe(std::span<const float> samples, int sample_rate,
                                   const TranscribeOptions& options) {
  return transcribe(samples, sample_rate, 1, options);
}

Transcript Transcriber::transcribe(std::span<const float> samples, int sample_rate, int channels,
                                   const TranscribeOptions& options) {
  return parts_->transcribe(
      "the audio", [&] { return tasks::audio_in_memory(samples, sample_rate, channels); }, options);
}

Transcript Transcriber::transcribe_bytes(std::span<const std::byte> file,
                                         const TranscribeOptions& options) {
  return parts_->transcribe(
      "the audio",
      [&] { return tasks::open_audio(tasks::AudioBytes(file), parts_->sample_rate()); }, options);
}

void Transcriber::start_live(int sample_rate, int channels, const TranscribeOptions& options) {
  parts_->live.reset();
  const tasks::WindowLimits limits = {.second = parts_->sample_rate(),
                                      .frame = parts_->file.count("frame_samples"),
                                      .window = parts_->file.count("window_samples")};
  parts_->live = std::make_unique<tasks::LiveTranscription>(parts_->recognizer(options), limits,
                                                            sample_rate, channels, options);
}

void Transcriber::feed(std::span<const float> samples) {
  std::unique_ptr<tasks::LiveTranscription> live = parts_->take_live();
  live->feed(samples);
  parts_->live = std::move(live);
}

Transcript Transcriber::finish_live() { return parts_->take_live()->finish(); }

}  // namespace rushlight
