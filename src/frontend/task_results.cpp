#include "frontend/task_results.h"

#include <array>

namespace rushlight {
namespace {

template <class Span>
Json timed_spans(const std::vector<Span>& spans) {
  std::vector<Json> items;
  items.reserve(spans.size());
  for (const Span& span : spans) {
    Json::Members members = {
        {"text", span.text}, {"start", Json::fixed(span.start)}, {"end", Json::fixed(span.end)}};
    if constexpr (std::same_as<Span, TimedToken>) members.emplace_back("id", span.id);
    items.push_back(Json::object(members));
  }
  return Json::array(items);
}

}  // namespace

Json to_json(const Generation& generation) {
  constexpr std::array<std::string_view, 5> kEndings = {"stop token", "stop text", "max tokens",
                                                        "context full", "cancelled"};
  return Json::object(
      {{"text", generation.text},
       {"tokens", Json::array({generation.tokens.begin(), generation.tokens.end()})},
       {"ending", kEndings[static_cast<size_t>(generation.ending)]},
       {"prompt_tokens", generation.prompt_tokens},
       {"prefill_seconds", generation.prefill_seconds},
       {"decode_seconds", generation.decode_seconds}});
}

Json to_json(const Transcript& transcript) {
  return Json::object(
      {{"text", transcript.text},
       {"language", transcript.language.empty() ? Json::null() : Json(transcript.language)},
       {"duration", Json::fixed(transcript.duration)},
       {"segments", timed_spans(transcript.segments)},
       {"words", timed_spans(transcript.words)},
       {"tokens", timed_spans(transcript.tokens)}});
}

}  // namespace rushlight
