#include "rushlight/transcriber.h"

#include "support/error.h"
#include "tasks/speech/recognizers.h"

namespace rushlight {

struct Transcriber::Parts {
  explicit Parts(Result<Model> model)
      : file(std::move(model), "speech recognition"),
        spellings(JsonDocument(file.tokenizer_json()).root()) {
    const JsonValue decoding = file.settings()["decoding"];
    if (decoding.string() == "whisper") {
      recognize = tasks::recognize_with_whisper;
    } else if (decoding.string() != "token-and-duration") {
      decoding.reject("this release does not know that way to decode; upgrade it");
    }
  }

  int sample_rate() const { return static_cast<int>(file.count("sample_rate")); }

  /// `name` starts the message of any failure.
  template <class Open>
  Transcript transcribe(const std::string& name, const Open& open,
                        const TranscribeOptions& options) {
    std::string damage;
    Transcript transcript = with_context(name, [&] {
      const std::unique_ptr<tasks::Audio> audio = tasks::resampled(open(), sample_rate());
      tasks::AudioWindow window(*audio, file.count("window_samples"), options.progress);
      Transcript result = recognize({file, spellings, options, window});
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
  Transcript (*recognize)(const tasks::Recognition&) = tasks::recognize_with_transducer;
};

Transcriber::Transcriber(Result<Model> model) : parts_(std::make_unique<Parts>(std::move(model))) {}
Transcriber::Transcriber(Transcriber&& other) noexcept = default;
Transcriber& Transcriber::operator=(Transcriber&& other) noexcept = default;
Transcriber::~Transcriber() = default;

bool Transcriber::times_words() const {
  return parts_->recognize == tasks::recognize_with_transducer;
}

Transcript Transcriber::transcribe(const std::filesystem::path& audio,
                                   const TranscribeOptions& options) {
  return parts_->transcribe(
      audio.string(), [&] { return tasks::open_audio(audio, parts_->sample_rate()); }, options);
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

}  // namespace rushlight
