// Temperature fallback: checks Whisper's text for a window, and retries at higher temperatures. The
// thresholds are those of the Whisper paper, section 4.5, unless the checkpoint has its own.
#pragma once

#include "tasks/speech/whisper_decoder.h"
#include "tasks/text/text_stream.h"

namespace rushlight::tasks {

struct WindowText {
  /// None, if nobody speaks.
  std::vector<Token> tokens;
  /// Whether the decoder looped or ran out of room, so that speech may be missing.
  bool is_incomplete = false;
};

class WhisperFallback {
 public:
  WhisperFallback(WhisperDecoder& decoder, const Spellings& spellings, int sample_rate);

  /// With `tells_language`, the decoder keeps the language of any speech in them.
  WindowText decode(std::span<const float> samples, bool tells_language = true);
  /// Has the decoder keep the language of these samples, if it takes them for speech.
  void find_language(std::span<const float> samples);

  /// The language that was kept, or else that of a window which gave some text.
  const std::string& language() const {
    return decoder_.language().empty() ? tentative_language_ : decoder_.language();
  }

 private:
  WindowText best_of_retries(Hypothesis first, bool seems_silent, size_t max_tokens);
  bool is_unlikely(const Hypothesis& hypothesis) const;
  bool is_repetitive(std::span<const Token> tokens) const;
  bool is_stuck(const Hypothesis& hypothesis) const;
  double text_compression(std::span<const Token> tokens) const;

  WhisperDecoder& decoder_;
  const Spellings& spellings_;
  int sample_rate_;
  std::vector<double> temperatures_ = {0, 0.2, 0.4, 0.6, 0.8, 1};
  double min_log_probability_ = -1;
  double max_no_speech_ = 0.6;
  std::optional<double> max_token_compression_;
  std::string tentative_language_;
};

}  // namespace rushlight::tasks
