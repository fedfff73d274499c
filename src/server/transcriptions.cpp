// /v1/audio/transcriptions.
#include <algorithm>
#include <optional>
#include <span>

#include "server/endpoints.h"

namespace rushlight::server {
namespace {

struct TranscriptionRequest {
  std::string model;
  std::string audio;
  std::string format;
  std::string language;
  bool wants_segments = false;
  bool wants_words = false;
};

std::optional<std::string> take_field(Form& form, std::string_view name) {
  const auto found = form.lower_bound(name);
  if (found == form.end() || found->first != name) return std::nullopt;
  return std::move(form.extract(found).mapped());
}

TranscriptionRequest read_transcription_request(Form form) {
  const auto required = [&](std::string_view name) {
    std::optional<std::string> value = take_field(form, name);
    if (!value) refuse(name, "it is required");
    return std::move(*value);
  };
  TranscriptionRequest request = {.model = required("model"),
                                  .audio = required("file"),
                                  .format = take_field(form, "response_format").value_or("json"),
                                  .language = take_field(form, "language").value_or("")};
  const auto formats = {"json", "text", "srt", "vtt", "verbose_json"};
  if (std::ranges::count(formats, request.format) == 0)
    refuse("response_format", "expected json, text, srt, vtt or verbose_json");

  while (const auto level = take_field(form, "timestamp_granularities[]")) {
    if (request.format != "verbose_json")
      refuse("timestamp_granularities", "it needs verbose_json");
    if (level != "word" && level != "segment")
      refuse("timestamp_granularities", "expected word or segment");
    (level == "word" ? request.wants_words : request.wants_segments) = true;
  }
  request.wants_segments |= !request.wants_words;

  if (take_field(form, "temperature").value_or("0").find_first_not_of("0.") != std::string::npos)
    refuse("temperature", "only 0 is supported");
  if (take_field(form, "stream").value_or("false") != "false")
    refuse("stream", "only false is supported");
  if (!take_field(form, "prompt").value_or("").empty())
    refuse("prompt", "this parameter is not supported");
  if (!form.empty()) refuse(form.begin()->first, "this parameter is not supported, or is repeated");
  return request;
}

Json verbose_json(const Transcript& transcript, const TranscriptionRequest& request) {
  Json::Members members = {{"task", "transcribe"},
                           {"language", transcript.language},
                           {"duration", Json::fixed(transcript.duration)},
                           {"text", transcript.text}};
  int id = 0;
  const auto segment = [&](const TimedText& span) {
    return Json::object({{"id", id++},
                         {"start", Json::fixed(span.start)},
                         {"end", Json::fixed(span.end)},
                         {"text", span.text}});
  };
  const auto word = [](const TimedText& span) {
    return Json::object(
        {{"word", span.text}, {"start", Json::fixed(span.start)}, {"end", Json::fixed(span.end)}});
  };
  if (request.wants_segments)
    members.emplace_back("segments", Json::array(transcript.segments, segment));
  if (request.wants_words) members.emplace_back("words", Json::array(transcript.words, word));
  return Json::object(members);
}

}  // namespace

Reply transcriptions(Models& models, const Connection& client, Form form) {
  const TranscriptionRequest request = read_transcription_request(std::move(form));
  Transcript transcript;
  const auto transcribe = [&](Transcriber& transcriber, Lease& lease) {
    if (request.wants_words && !transcriber.times_words())
      refuse("timestamp_granularities", "this model gives times only for segments");
    const TranscribeOptions options = {
        .language = request.language,
        .timestamps = request.format != "json" && request.format != "text",
        // Silence is decoded without a step of the model.
        .progress = [&](double /*done*/, double /*total*/) { lease.checkpoint(); }};
    transcript = transcriber.transcribe_bytes(std::as_bytes(std::span(request.audio)), options);
  };
  models.find<Transcriber>(request.model).run<Transcriber>(client, transcribe);

  constexpr const char* kText = "text/plain; charset=utf-8";
  if (request.format == "text") return {transcript.text + "\n", kText};
  if (request.format == "srt") return {to_srt(transcript.segments), kText};
  if (request.format == "vtt") return {to_vtt(transcript.segments), "text/vtt; charset=utf-8"};
  if (request.format == "json") return {Json::object({{"text", transcript.text}}).text()};
  return {verbose_json(transcript, request).text()};
}

}  // namespace rushlight::server
