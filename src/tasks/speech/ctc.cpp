// Takes each frame's likeliest token, merges repeats and drops the blanks.
#include <algorithm>
#include <array>
#include <utility>

#include "support/error.h"
#include "tasks/generation/sampler.h"
#include "tasks/speech/recognizers.h"
#include "tasks/speech/timed_tokens.h"

namespace rushlight::tasks {
namespace {

// Removes the spaces that transformers' `clean_up_tokenization_spaces` does, in its order.
void clean_up_spaces(std::vector<TimedToken>& tokens) {
  constexpr std::array<std::string_view, 10> kPatterns = {" .",   " ?",  " !",  " ,",   " ' ",
                                                          " n't", " 'm", " 's", " 've", " 're"};
  for (const std::string_view pattern : kPatterns) {
    for (size_t i = 0; i < tokens.size(); ++i) {
      const size_t letter = tokens[i].text.find_first_not_of(' ');
      if (letter == 0 || letter == std::string::npos) continue;
      std::string ahead = tokens[i].text.substr(letter - 1);
      for (size_t j = i + 1; j < std::min(i + pattern.size(), tokens.size()); ++j)
        ahead += tokens[j].text;
      if (!ahead.starts_with(pattern)) continue;
      tokens[i].text.erase(0, 1);
      if (pattern.ends_with(' ') && i + 1 < tokens.size() && tokens[i + 1].text.starts_with(' '))
        tokens[i + 1].text.erase(0, 1);
    }
  }
}

class CtcRecognizer final : public Recognizer {
 public:
  explicit CtcRecognizer(SpeechModel model) : file_(model.file), spellings_(model.spellings) {}

  std::vector<TimedToken> recognize(std::span<const float> samples, double start) override {
    const Token blank = file_.settings()["blank"].integer();
    const double frame_seconds = static_cast<double>(file_.count("frame_samples")) /
                                 static_cast<double>(file_.count("sample_rate"));
    const auto time_of = [&](size_t frame) {
      return start + static_cast<double>(frame) * frame_seconds;
    };

    const std::vector<Token> best = likeliest_tokens(samples);
    TextStream stream(spellings_, false);
    std::vector<TimedToken> tokens;
    std::string text;
    for (size_t begin = 0, end = 0; begin < best.size(); begin = end) {
      while (end < best.size() && best[end] == best[begin]) ++end;
      if (best[begin] == blank) continue;
      text += stream.push(best[begin]);
      // A delimiter joins the next token, so that a word starts when its first letter does.
      if (text.find_first_not_of(' ') == std::string::npos) continue;
      tokens.push_back({{std::exchange(text, {}), time_of(begin), time_of(end)}, best[begin]});
    }
    if (file_.settings()["cleans_up_spaces"].boolean()) clean_up_spaces(tokens);
    // No delimiter precedes a window's first word, which may come to follow another window's last.
    if (!tokens.empty() && !starts_word(tokens[0].text)) tokens[0].text.insert(0, " ");
    return tokens;
  }

 private:
  std::vector<Token> likeliest_tokens(std::span<const float> samples) {
    const std::span<const float> logits = encode_samples(file_, samples);
    const size_t vocabulary = file_.count("vocabulary_size");
    if (logits.size() % vocabulary != 0) fail("the file's methods do not fit its settings");
    std::vector<Token> best;
    for (size_t at = 0; at < logits.size(); at += vocabulary) {
      best.push_back(likeliest(logits.subspan(at, vocabulary)));
    }
    return best;
  }

  TaskFile& file_;
  const Spellings& spellings_;
};

}  // namespace

std::unique_ptr<Recognizer> ctc_recognizer(SpeechModel model, const TranscribeOptions& options) {
  refuse_language(options);
  return std::make_unique<CtcRecognizer>(model);
}

}  // namespace rushlight::tasks
