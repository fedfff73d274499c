#include "tasks/encoding/text_encoder.h"

#include <algorithm>
#include <array>

#include "support/utf8.h"
#include "tasks/encoding/forward.h"
#include "tasks/text/stages.h"

namespace rushlight::tasks {
namespace {

int64_t max_tokens_of(const TaskFile& file) {
  if (!file.settings().find("max_tokens")) {
    fail(
        "an older rushlight-export wrote this file, and left out the model's pooling, scoring and "
        "truncation; export it again");
  }
  return file.count("max_tokens");
}

// `tokenizers` calls this "longest_first". The shorter text loses nothing unless it is over half.
std::pair<int64_t, int64_t> kept_lengths(int64_t first, int64_t second, int64_t room) {
  if (first + second <= room) return {first, second};
  const int64_t shorter = std::min({first, second, room / 2});
  return first > second ? std::pair(room - shorter, shorter) : std::pair(shorter, room - shorter);
}

BatchLimits batch_limits(const Model& model, bool may_pad) {
  // A CPU reads the weights once in a call, which takes as long as computing about 12 tokens. With
  // 512 tokens to a thread that is small, and the activations still stay in cache.
  if (model.device() == nullptr)
    return {std::min<int64_t>(512 * model.thread_count(), 8192), 12, may_pad};
  return {8192, 256, may_pad};  // A GPU needs large batches to fill it.
}

}  // namespace

TextEncoder::TextEncoder(TaskFile& file)
    : file_(file),
      max_tokens_(max_tokens_of(file)),
      truncates_left_(flag(file.settings(), "truncates_left")),
      tokenizer_(with_context("tokenizer.json", [&] {
        return TokenizerParts(JsonDocument(file.tokenizer_json()).root());
      })) {
  if (const std::optional<JsonValue> id = file.settings().find("padding")) padding_ = token_id(*id);
  constexpr std::array<std::string_view, 3> kNames = {"input_ids", "token_type_ids",
                                                      "attention_mask"};
  const MethodInfo method = forward_of(file);
  for (int i = 0; i < method.input_count(); ++i) {
    const std::string_view name = method.input(i).name;
    const auto* found = std::ranges::find(kNames, name);
    if (found == kNames.end())
      fail("the input {} is not supported; expected input_ids, token_type_ids or attention_mask",
           name);
    inputs_.push_back(static_cast<Input>(found - kNames.begin()));
  }
}

std::vector<Token> TextEncoder::tokens_of(std::string_view text) const {
  require_utf8(text, "the text");
  return tokenizer_.encode({text, true}, {});
}

Encoding TextEncoder::encode(std::string_view text, std::optional<std::string_view> pair) const {
  const PostProcessor& forms = tokenizer_.post_processor;
  const TokenTemplate& form = pair ? forms.pair() : forms.single();
  const int64_t room = max_tokens_ - form.special_count();
  if (room <= 0) fail("the model's limit of {} tokens leaves no room for a text", max_tokens_);
  const std::vector<Token> first = tokens_of(text);
  const std::vector<Token> second = tokens_of(pair.value_or(""));
  const auto [first_kept, second_kept] = kept_lengths(std::ssize(first), std::ssize(second), room);
  const auto cut = [&](std::span<const Token> tokens, int64_t kept) {
    return truncates_left_ ? tokens.last(kept) : tokens.first(kept);
  };
  Encoding encoding = form.filled(cut(first, first_kept), cut(second, second_kept));
  if (encoding.tokens.empty()) fail("expected a text of at least one token, found none");
  return encoding;
}

void TextEncoder::run_batch(std::span<const Encoding> inputs, std::span<const size_t> batch,
                            int64_t length) {
  const int64_t rows = std::ssize(batch);
  // In the order of Input.
  std::array<std::vector<int64_t>, 3> values;
  auto& [tokens, types, mask] = values;
  tokens.resize(rows * length, padding_.value_or(0));
  types.resize(tokens.size());
  mask.resize(tokens.size());
  for (int64_t row = 0; row < rows; ++row) {
    const Encoding& input = inputs[batch[row]];
    std::ranges::copy(input.tokens, tokens.begin() + row * length);
    std::ranges::copy(input.types, types.begin() + row * length);
    std::fill_n(mask.begin() + row * length, input.tokens.size(), 1);
  }
  std::vector<TensorView> views;
  views.reserve(inputs_.size());
  for (const Input input : inputs_) {
    views.push_back(
        TensorView::dense(values[static_cast<size_t>(input)].data(), DType::kI64, {rows, length}));
  }
  file_.run("forward", views);
}

void TextEncoder::run(std::span<const Encoding> inputs, const OnBatch& on_batch) {
  std::vector<int64_t> lengths;
  lengths.reserve(inputs.size());
  for (const Encoding& input : inputs) lengths.push_back(std::ssize(input.tokens));
  for (const std::vector<size_t>& batch :
       plan_batches(lengths, batch_limits(file_.model(), padding_.has_value()))) {
    run_batch(inputs, batch, lengths[batch.back()]);
    on_batch(batch, lengths[batch.back()]);
  }
}

}  // namespace rushlight::tasks
