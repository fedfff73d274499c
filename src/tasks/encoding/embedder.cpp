#include "rushlight/embedder.h"

#include <algorithm>

#include "support/error.h"
#include "tasks/encoding/forward.h"
#include "tasks/encoding/pooling.h"
#include "tasks/encoding/text_encoder.h"

namespace rushlight {

struct Embedder::Parts {
  explicit Parts(Result<Model> model)
      : file(std::move(model), {"text encoding", "image encoding"}) {
    const JsonValue settings = file.settings();
    if (file.task() == "image encoding") {
      preprocessor.emplace(settings);
      output = settings["embedding"].integer();
      return;
    }
    if (settings.find("labels"))
      fail("expected an encoder that gives vectors, found one with a head that gives logits");
    encoder.emplace(file);
    const JsonValue sentence = settings["sentence"];
    if (const std::optional<JsonValue> problem = sentence.find("problem"))
      fail("this model cannot embed: {}", problem->string());
    if (const std::optional<JsonValue> text = sentence.find("prompt")) prompt = text->string();
    pooling.emplace(sentence, file.program(), tasks::result_width(file, output));
  }

  tasks::TaskFile file;
  int64_t output = 0;
  // For images.
  std::optional<tasks::Preprocessor> preprocessor;
  // For texts.
  std::string prompt;
  std::optional<tasks::TextEncoder> encoder;
  std::optional<tasks::Pooling> pooling;
};

Embedder::Embedder(Result<Model> model) : parts_(std::make_unique<Parts>(std::move(model))) {}
Embedder::Embedder(Embedder&& other) noexcept = default;
Embedder& Embedder::operator=(Embedder&& other) noexcept = default;
Embedder::~Embedder() = default;

bool Embedder::takes_images() const { return parts_->preprocessor.has_value(); }

Embeddings Embedder::embed(std::span<const std::string> texts) {
  if (takes_images()) fail("expected images for this model, found texts");
  Parts& parts = *parts_;
  Embeddings result = {.width = parts.pooling->width()};
  std::vector<Encoding> inputs;
  inputs.reserve(texts.size());
  for (const std::string& text : texts) {
    inputs.push_back(with_context(fmt::format("input {}", inputs.size() + 1),
                                  [&] { return parts.encoder->encode(parts.prompt + text); }));
    result.tokens += std::ssize(inputs.back().tokens);
  }

  const int64_t hidden = tasks::result_width(parts.file, parts.output);
  parts.encoder->run(inputs, [&](std::span<const size_t> batch, int64_t length) {
    std::span<const float> states =
        tasks::result_of_shape(parts.file, parts.output, {std::ssize(batch), length, hidden});
    result.values.resize(texts.size() * result.width);  // Only now is the width known to be real.
    for (const size_t input : batch) {
      std::ranges::copy((*parts.pooling)(states.first(inputs[input].tokens.size() * hidden)),
                        result.values.data() + input * result.width);
      states = states.subspan(length * hidden);
    }
  });
  tasks::require_finite(result.values);
  return result;
}

Embeddings Embedder::embed(std::span<const Image> images) {
  if (!takes_images()) fail("expected texts for this model, found images");
  Parts& parts = *parts_;
  Embeddings result = {.width = tasks::result_width(parts.file, parts.output)};
  for (const Image& image : images) {
    const std::span<const float> row =
        tasks::row_for_image(parts.file, *parts.preprocessor, image, parts.output);
    result.values.insert(result.values.end(), row.begin(), row.end());
  }
  tasks::require_finite(result.values);
  return result;
}

}  // namespace rushlight
