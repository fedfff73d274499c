#include "rushlight/classifier.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "support/error.h"
#include "tasks/encoding/forward.h"
#include "tasks/encoding/text_encoder.h"

namespace rushlight {

enum class Scoring : uint8_t { kSoftmax, kSigmoid, kLogit };

namespace {

// As transformers' pipelines choose. The one for images has no rule for regression.
Scoring scoring_for(JsonValue settings, bool takes_images) {
  const std::optional<JsonValue> type = settings.find("problem_type");
  const std::string_view problem = type ? type->string() : "";
  if (problem == "regression" && !takes_images) return Scoring::kLogit;
  const bool is_each_apart =
      problem == "multi_label_classification" || settings["labels"].size() == 1;
  return is_each_apart ? Scoring::kSigmoid : Scoring::kSoftmax;
}

}  // namespace

struct Classifier::Parts {
  explicit Parts(Result<Model> model)
      : file(std::move(model), {"image classification", "text encoding"}) {
    const JsonValue settings = file.settings();
    if (!settings.find("labels"))
      fail("expected a model with labels, found an encoder that gives vectors; use embed");
    if (file.task() == "image classification") {
      preprocessor.emplace(settings);
    } else {
      encoder.emplace(file);
      if (const std::string_view head = settings["head"].string(); head != "SequenceClassification")
        fail("expected a head for SequenceClassification, found one for {}; call its forward",
             head);
    }
    for (const JsonValue label : settings["labels"]) labels.emplace_back(label.string());
    if (const int64_t width = tasks::result_width(file, 0); width != std::ssize(labels))
      fail("the model gives {} logits, and has {} labels", width, labels.size());
    scoring = scoring_for(settings, preprocessor.has_value());
  }

  Classification ranked(std::span<const float> logits) const {
    tasks::require_finite(logits);
    const double largest = std::ranges::max(logits);
    double total = 0;
    for (const float logit : logits) total += std::exp(logit - largest);
    std::vector<size_t> order(labels.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t i) { return std::pair(-logits[i], i); });
    Classification result;
    result.reserve(labels.size());
    for (const size_t i : order) {
      double score = logits[i];
      if (scoring == Scoring::kSoftmax) score = std::exp(score - largest) / total;
      if (scoring == Scoring::kSigmoid) score = 1 / (1 + std::exp(-score));
      result.push_back({labels[i], static_cast<float>(score)});
    }
    return result;
  }

  tasks::TaskFile file;
  // One of these two is set.
  std::optional<tasks::Preprocessor> preprocessor;
  std::optional<tasks::TextEncoder> encoder;
  std::vector<std::string> labels;
  Scoring scoring;
};

Classifier::Classifier(Result<Model> model) : parts_(std::make_unique<Parts>(std::move(model))) {}
Classifier::Classifier(Classifier&& other) noexcept = default;
Classifier& Classifier::operator=(Classifier&& other) noexcept = default;
Classifier::~Classifier() = default;

bool Classifier::takes_images() const { return parts_->preprocessor.has_value(); }

Classification Classifier::classify(const Image& image) {
  if (!takes_images()) fail("expected a text for this model, found an image");
  return parts_->ranked(tasks::row_for_image(parts_->file, *parts_->preprocessor, image, 0));
}

Classification Classifier::classify(const TextInput& input) {
  return std::move(classify(std::span(&input, 1)).front());
}

std::vector<Classification> Classifier::classify(std::span<const TextInput> inputs) {
  if (takes_images()) fail("expected an image for this model, found a text");
  Parts& parts = *parts_;
  std::vector<Encoding> encodings;
  encodings.reserve(inputs.size());
  for (const TextInput& input : inputs) {
    encodings.push_back(with_context(fmt::format("input {}", encodings.size() + 1), [&] {
      return parts.encoder->encode(input.text, input.pair);
    }));
  }

  std::vector<Classification> results(inputs.size());
  const int64_t width = std::ssize(parts.labels);
  parts.encoder->run(encodings, [&](std::span<const size_t> batch, int64_t /*length*/) {
    const std::span<const float> logits =
        tasks::result_of_shape(parts.file, 0, {std::ssize(batch), width});
    for (size_t row = 0; row < batch.size(); ++row)
      results[batch[row]] = parts.ranked(logits.subspan(row * width, width));
  });
  return results;
}

}  // namespace rushlight
