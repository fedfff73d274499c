#include "tasks/generation/reply.h"

#include <algorithm>
#include <optional>

namespace rushlight::tasks {

Reply::Reply(const TokenizerParts& tokenizer, const GenerateOptions& options, StopConditions stops,
             const LengthLimit& limit, ReplyFormat* format, bool starts_text)
    : tokenizer_(tokenizer),
      options_(options),
      stop_tokens_(std::move(stops.tokens)),
      limit_(limit),
      format_(format),
      stream_(tokenizer.spellings, starts_text),
      filter_(std::move(stops.texts)) {}

// The spelling of a token that the text does not show. Empty for any other.
std::string_view Reply::hidden_spelling(Token token, bool is_stop_token) const {
  const auto found = tokenizer_.added.find(token);
  if (found == tokenizer_.added.end()) return {};
  return found->second.is_special || is_stop_token ? found->second.spelling : std::string_view();
}

void Reply::add(Token token) {
  using enum Generation::Ending;
  result.tokens.push_back(token);
  const bool is_stop_token = std::ranges::count(stop_tokens_, token) > 0;
  const bool is_at_limit = std::ssize(result.tokens) == limit_.tokens;
  const bool was_made_to_end =
      (is_at_limit && limit_.forces_stop_token) || (format_ != nullptr && format_->was_steered());
  std::optional<Generation::Ending> ending;
  if (is_stop_token && !was_made_to_end) {
    ending = kStopToken;
  } else if (is_stop_token || is_at_limit) {
    ending = limit_.ending;
  }
  std::string text = is_stop_token ? "" : stream_.push(token);
  if (ending) text += stream_.finish();
  if (format_ != nullptr) text = format_->accept(token, text);
  if (format_ != nullptr && ending) text += format_->finish(result.tool_calls);
  const bool is_finished = ending.has_value();

  filter_.add_hidden(hidden_spelling(token, is_stop_token));
  text = filter_.push(text, is_finished);
  if (filter_.has_stopped() && !is_stop_token) ending = kStopText;
  result.text += text;
  if (!text.empty() && options_.on_text && !options_.on_text(text) && !ending) ending = kCancelled;
  if (!ending) return;
  // The calls that are whole still count.
  if (format_ != nullptr && !is_finished) format_->finish(result.tool_calls);
  result.ending = *ending;
  has_ended_ = true;
}

}  // namespace rushlight::tasks
