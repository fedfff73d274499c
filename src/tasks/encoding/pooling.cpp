#include "tasks/encoding/pooling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numbers>

#include "support/error.h"
#include "support/limits.h"

namespace rushlight::tasks {
namespace {

using Activation = float (*)(float);

Activation activation_named(JsonValue name) {
  if (name.string() == "Identity") return [](float x) { return x; };
  if (name.string() == "Tanh") return [](float x) { return std::tanh(x); };
  if (name.string() == "ReLU") return [](float x) { return std::max(x, 0.0F); };
  if (name.string() == "Sigmoid") return [](float x) { return 1 / (1 + std::exp(-x)); };
  if (name.string() == "GELU")
    return [](float x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<float>); };
  name.reject("expected Identity, Tanh, ReLU, Sigmoid or GELU");
}

void add_scaled(std::span<const float> row, float factor, std::span<float> sum) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += factor * row[i];
}

void normalize_row(std::vector<float>& row) {
  double squares = 0;
  for (const double value : row) squares += value * value;
  const auto length = static_cast<float>(std::max(std::sqrt(squares), 1e-12));
  for (float& value : row) value /= length;
}

}  // namespace

Pooling::Pooling(JsonValue sentence, const Program& program, int64_t hidden_width)
    : hidden_width_(hidden_width) {
  constexpr std::array<std::string_view, 6> kNames = {
      "cls", "lasttoken", "max", "mean", "mean_sqrt_len_tokens", "weightedmean"};
  const JsonValue modes = sentence["pooling"];
  if (modes.size() < 1 || modes.size() > kNames.size()) modes.reject("expected 1 to 6 modes");
  for (const JsonValue name : modes) {
    const auto* found = std::ranges::find(kNames, name.string());
    if (found == kNames.end()) name.reject("this pooling is not supported");
    modes_.push_back(static_cast<Mode>(found - kNames.begin()));
  }
  if (const std::optional<JsonValue> count = sentence.find("skipped_tokens")) {
    skipped_tokens_ = count->integer();
    if (skipped_tokens_ < 0) count->reject("expected a count");
  }
  width_ = hidden_width * std::ssize(modes_);
  if (sentence["layers"].size() > kMaxStages)
    sentence["layers"].reject(fmt::format("expected at most {} layers", kMaxStages));
  for (const JsonValue layer : sentence["layers"]) add_layer(layer, program);
}

void Pooling::add_layer(JsonValue layer, const Program& program) {
  const std::string_view type = layer["type"].string();
  if (type == "dense") {
    add_dense(layer, program);
  } else if (type == "normalize") {
    layers_.emplace_back(normalize_row);
  } else if (type == "truncate") {
    width_ = std::min(width_, layer["width"].integer());
    if (width_ < 1) layer["width"].reject("expected a count");
    layers_.emplace_back([width = width_](std::vector<float>& row) { row.resize(width); });
  } else {
    layer["type"].reject("expected dense, normalize or truncate");
  }
}

void Pooling::add_dense(JsonValue layer, const Program& program) {
  // Naming the attachment by position means that no two layers can multiply one's memory.
  const std::string name = fmt::format("dense.{}", layers_.size());
  const std::string_view bytes = value_of(program.attachment(name));
  const size_t column_bytes = (width_ + 1) * sizeof(float);
  if (bytes.empty() || bytes.size() % column_bytes != 0)
    fail("{}: expected {} rows of float32, found {} bytes", name, width_ + 1, bytes.size());
  std::vector<float> weights(bytes.size() / sizeof(float));
  std::memcpy(weights.data(), bytes.data(), bytes.size());
  width_ = static_cast<int64_t>(bytes.size() / column_bytes);
  layers_.emplace_back([weights = std::move(weights), width = width_,
                        activate = activation_named(layer["activation"])](std::vector<float>& row) {
    std::vector<float> result(weights.end() - width, weights.end());  // The bias.
    for (size_t i = 0; i < row.size(); ++i)
      add_scaled(std::span(weights).subspan(i * width), row[i], result);
    std::ranges::transform(result, result.begin(), activate);
    row = std::move(result);
  });
}

// `out` starts as zeros.
void Pooling::pool(Mode mode, std::span<const float> states, std::span<float> out) const {
  const int64_t count = std::ssize(states) / hidden_width_;
  if (count <= skipped_tokens_) fail("expected a text of at least one token, found none");
  const auto row = [&](int64_t token) { return states.subspan(token * hidden_width_, out.size()); };
  if (mode == Mode::kFirst || mode == Mode::kLast || mode == Mode::kMax) {
    std::ranges::copy(row(mode == Mode::kLast ? count - 1 : skipped_tokens_), out.begin());
    for (int64_t token = skipped_tokens_; mode == Mode::kMax && token < count; ++token)
      std::ranges::transform(row(token), out, out.begin(), std::ranges::max);
    return;
  }
  float total = 0;
  for (int64_t token = skipped_tokens_; token < count; ++token) {
    const float weight = mode == Mode::kWeightedMean ? static_cast<float>(token + 1) : 1;
    add_scaled(row(token), weight, out);
    total += weight;
  }
  const float divisor = mode == Mode::kMeanSqrt ? std::sqrt(total) : total;
  for (float& value : out) value /= divisor;
}

std::vector<float> Pooling::operator()(std::span<const float> states) const {
  std::vector<float> row(modes_.size() * hidden_width_);
  for (size_t i = 0; i < modes_.size(); ++i)
    pool(modes_[i], states, std::span(row).subspan(i * hidden_width_, hidden_width_));
  for (const auto& layer : layers_) layer(row);
  return row;
}

}  // namespace rushlight::tasks
