#include <algorithm>
#include <array>

#include "support/error.h"
#include "tasks/speech/recognizers.h"

namespace rushlight::tasks {
namespace {

// A copy of a method's result, as the next call overwrites it.
using Floats = std::vector<float>;

Floats copy_of(std::span<const float> result) { return {result.begin(), result.end()}; }

TensorView view_of(std::span<const float> floats, std::initializer_list<int64_t> shape) {
  const TensorView view = TensorView::dense(floats.data(), DType::kF32, shape);
  if (view.element_count() != std::ssize(floats))
    fail("the file's methods do not fit its settings");
  return view;
}

// The transducer's prediction network: an LSTM over the tokens emitted so far.
class Predictor {
 public:
  Predictor(TaskFile& file, Token blank)
      : file_(file),
        layers_(file.count("layers")),
        width_(file.count("width")),
        hidden_(layers_ * width_),
        cells_(hidden_) {
    follow(blank);
  }

  void follow(Token token) {
    file_.run("decoder_step",
              {TensorView::dense(&token, DType::kI64, {1, 1}),
               view_of(hidden_, {layers_, 1, width_}), view_of(cells_, {layers_, 1, width_})});
    prediction_ = copy_of(file_.floats(0));
    hidden_ = copy_of(file_.floats(1));
    cells_ = copy_of(file_.floats(2));
  }

  TensorView prediction() const { return view_of(prediction_, {1, 1, width_}); }

 private:
  TaskFile& file_;
  int64_t layers_;
  int64_t width_;
  Floats hidden_;
  Floats cells_;
  Floats prediction_;
};

bool is_punctuation(std::string_view text) {
  constexpr std::array<std::string_view, 11> kMarks = {"?", "'", "¡", "¿", "-", ":",
                                                       ",", "%", "/", ".", "!"};
  return std::ranges::count(kMarks, text) > 0;
}

// Returns nothing if it has not reached the last frame in `max_steps`.
std::optional<std::vector<TimedToken>> decode(SpeechModel model, std::span<const float> frames,
                                              double start, int64_t max_concurrent,
                                              int64_t max_steps) {
  TaskFile& file = model.file;
  const int64_t width = file.count("width");
  const Token blank = file.settings()["blank"].integer();
  const double frame_seconds = static_cast<double>(file.count("frame_samples")) /
                               static_cast<double>(file.count("sample_rate"));
  const auto time_of = [&](int64_t frame) {
    return start + static_cast<double>(frame) * frame_seconds;
  };

  Predictor predictor(file, blank);
  TextStream stream(model.spellings, false);
  std::vector<TimedToken> tokens;
  for (int64_t frame = 0, at_once = 0; frame < std::ssize(frames) / width;) {
    if (max_steps-- == 0) return std::nullopt;
    file.run("joint", {view_of(frames.subspan(frame * width, width), {1, 1, width}),
                       predictor.prediction()});
    const Token token = file.integer(0);
    int64_t duration = std::clamp<int64_t>(file.integer(1), 0, INT32_MAX);
    if (token != blank) {
      tokens.push_back({{stream.push(token), time_of(frame), time_of(frame + duration)}, token});
      // As in transformers, punctuation takes no time.
      if (tokens.size() > 1 && is_punctuation(tokens.back().text))
        tokens.back().start = tokens.back().end = tokens.end()[-2].end;
      predictor.follow(token);
    }
    if (duration == 0 && (token == blank || ++at_once == max_concurrent)) duration = 1;
    if (duration > 0) at_once = 0;
    frame += duration;
  }
  return tokens;
}

class TransducerRecognizer final : public Recognizer {
 public:
  explicit TransducerRecognizer(SpeechModel model) : model_(model) {}

  // transformers limits only the steps in all, and so gives up on the rest of the audio if the
  // model sticks at one frame. Only then is it done again, with the limit on each frame that NeMo
  // has.
  std::vector<TimedToken> recognize(std::span<const float> samples, double start) override {
    const Floats frames = copy_of(encode_samples(model_.file, samples));
    const int64_t limit = model_.file.count("max_tokens_per_frame");
    const int64_t max_steps = limit * (std::ssize(frames) / model_.file.count("width"));
    auto tokens = decode(model_, frames, start, INT64_MAX, max_steps);
    if (!tokens) tokens = decode(model_, frames, start, limit, INT64_MAX);
    return std::move(tokens).value();
  }

 private:
  SpeechModel model_;
};

}  // namespace

std::unique_ptr<Recognizer> transducer_recognizer(SpeechModel model,
                                                  const TranscribeOptions& options) {
  refuse_language(options);
  return std::make_unique<TransducerRecognizer>(model);
}

}  // namespace rushlight::tasks
