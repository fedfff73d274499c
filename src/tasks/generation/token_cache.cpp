#include "tasks/generation/token_cache.h"

#include <algorithm>

#include "format/cpu_kernels.h"
#include "support/error.h"

namespace rushlight::tasks {
namespace {

constexpr std::string_view kScore = "_score";

MethodInfo method_of(const TaskFile& file, std::string_view name) {
  return file.program().method(value_of(file.program().find_method(name)));
}

}  // namespace

TokenCache::TokenCache(TaskFile& file)
    : file_(file),
      reads_prompts_whole_(file.settings().find("reads_prompts_whole").has_value()),
      step_(reader("step")),
      prefill_(step_) {
  if (file.program().find_method("prefill").ok()) prefill_ = reader("prefill");
  if (const std::optional<JsonValue> prefix = file.settings().find("carried"))
    carried_ = prefix->string();
  const std::optional<JsonValue> speculates = file.settings().find("speculates");
  if (speculates && speculates->boolean() && !carried_ &&
      method_of(file, kScore).has_independent_rows())
    most_guesses_ = std::min<size_t>(reader(kScore).most, cpu_kernel::kIndependentRows) - 1;
}

TokenCache::Reader TokenCache::reader(std::string_view method) const {
  // Enough rows to reuse each weight well, and few enough that the activations stay cached.
  constexpr int64_t kChunk = 256;
  const MethodInfo info = method_of(file_, method);
  if (info.input_count() == 0 || info.input(0).rank != 2)
    fail("the file's methods do not fit its task: expected '{}' to take tokens", method);
  const DimInfo length = info.input(0).dims[1];
  const int64_t most = reads_prompts_whole_ ? INT32_MAX : kChunk;
  return {method, static_cast<size_t>(length.min),
          static_cast<size_t>(std::clamp<int64_t>(length.max, 1, most))};
}

void TokenCache::rewind_for(std::span<const Token> prompt) {
  auto kept = static_cast<size_t>(
      std::ranges::mismatch(tokens_, prompt.first(prompt.size() - 1)).in1 - tokens_.begin());
  if (kept < prompt_size_ || reads_prompts_whole_) kept = saved_at_ = 0;
  if (carried_ && (kept < tokens_.size() || !is_whole_)) {
    is_whole_ = false;
    kept = saved_at_;
    // At position 0 the model itself starts over.
    if (kept > 0) require_ok(file_.session().restore_state(saved_));
  }
  is_whole_ = true;
  tokens_.resize(kept);
  prompt_size_ = prompt.size();
}

std::span<const float> TokenCache::read(std::span<const Token> tokens) {
  ahead_.clear();
  std::span<const float> logits;
  while (!tokens.empty()) {
    const Reader& chosen = tokens.size() >= std::max<size_t>(prefill_.fewest, 2) ? prefill_ : step_;
    const auto chunk = tokens.first(std::min(chosen.most, tokens.size()));
    is_whole_ = false;
    logits = file_.step(chunk, std::ssize(tokens_), chosen.method);
    is_whole_ = true;
    tokens_.insert(tokens_.end(), chunk.begin(), chunk.end());
    tokens = tokens.subspan(chunk.size());
  }
  if (carried_ && tokens_.size() == prompt_size_) {
    saved_at_ = 0;
    saved_.resize(file_.session().saved_state_size(*carried_));
    require_ok(file_.session().save_state(saved_, *carried_));
    saved_at_ = prompt_size_;
  }
  return logits;
}

std::span<const float> TokenCache::read_next(Token token, std::span<const Token> guesses) {
  if (!has_read(token)) {
    if (guesses.empty()) return read({&token, 1});
    ahead_ = {token};
    ahead_.insert(ahead_.end(), guesses.begin(), guesses.end());
    // The keys and values of a wrong guess are overwritten by the next call.
    logits_ahead_ = file_.step(ahead_, std::ssize(tokens_), kScore);
  }
  const std::span<const float> logits = logits_ahead_.first(logits_ahead_.size() / ahead_.size());
  if (logits.empty())
    fail("the file's methods do not fit its task: expected logits for each token");
  logits_ahead_ = logits_ahead_.subspan(logits.size());
  ahead_.erase(ahead_.begin());
  tokens_.push_back(token);
  return logits;
}

}  // namespace rushlight::tasks
