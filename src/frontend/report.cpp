#include "frontend/report.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "frontend/text.h"

namespace rushlight {
namespace {

// JSON has no infinity.
constexpr double kLimit = 999;
Json decibels(double snr) { return std::clamp(snr, -kLimit, kLimit); }

std::string in_decibels(std::optional<double> snr) {
  return !snr ? "" : *snr == INFINITY ? "exact" : fmt::format("{:.1f} dB", *snr);
}

std::string qualified(const std::string& method, const std::string& name) {
  return printable(method == "forward" ? name : method + ": " + name);
}

template <class Span>
Json timed_spans(const std::vector<Span>& spans) {
  return Json::array(spans, [](const Span& span) {
    Json::Members members = {
        {"text", span.text}, {"start", Json::fixed(span.start)}, {"end", Json::fixed(span.end)}};
    if constexpr (std::same_as<Span, TimedToken>) members.emplace_back("id", span.id);
    return Json::object(members);
  });
}

}  // namespace

Json to_json(const ToolCall& call) {
  return Json::object({{"id", call.id}, {"name", call.name}, {"arguments", call.arguments}});
}

Json to_json(const Generation& generation) {
  constexpr std::array<std::string_view, 5> kEndings = {"stop token", "stop text", "max tokens",
                                                        "context full", "cancelled"};
  return Json::object({{"text", generation.text},
                       {"tokens", Json::array(generation.tokens)},
                       {"ending", kEndings[static_cast<size_t>(generation.ending)]},
                       {"prompt_tokens", generation.prompt_tokens},
                       {"prefill_seconds", generation.prefill_seconds},
                       {"decode_seconds", generation.decode_seconds},
                       {"guessed_tokens", generation.guessed_tokens},
                       {"tool_calls", Json::array(generation.tool_calls, [](const ToolCall& call) {
                          return to_json(call);
                        })}});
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

Json to_json(const QuantizationReport& report) {
  const auto output = [](const auto& row) {
    return Json::object({{"method", row.method},
                         {"index", row.index},
                         {"snr", decibels(row.snr)},
                         {"kl", row.kl ? Json(std::min(*row.kl, kLimit)) : Json::null()},
                         {"same_top", row.same_top ? Json(*row.same_top) : Json::null()}});
  };
  const auto layer = [](const auto& row) {
    return Json::object({{"method", row.method},
                         {"module", row.module},
                         {"op", row.op},
                         {"scheme", row.scheme},
                         {"snr", row.snr ? decibels(*row.snr) : Json::null()},
                         {"note", row.note}});
  };
  return Json::object({{"samples", report.samples},
                       {"outputs", Json::array(report.outputs, output)},
                       {"layers", Json::array(report.layers, layer)}});
}

std::string to_text(const QuantizationReport& report, size_t worst) {
  if (report.layers.empty()) return "No layer has float32 weights to quantize.\n";
  std::string text = "Signal to noise was not measured.\n";
  if (report.samples > 0) {
    Table outputs("<><");
    for (const auto& [method, index, snr, kl, same_top] : report.outputs) {
      outputs.add({qualified(method, fmt::format("output_{}", index)), in_decibels(snr),
                   kl ? fmt::format("KL divergence {:.3g}, same top {:.0f}%", *kl,
                                    100 * same_top.value_or(0))
                      : ""});
    }
    text = fmt::format("Signal to noise against float32, on {}:\n{}",
                       count_of(report.samples, "sample"), outputs.text());
  }
  Table layers("<<<><");
  size_t shown = 0;
  for (const auto& [method, module, op, scheme, snr, note] : report.layers) {
    if (shown >= worst && note.empty()) continue;
    layers.add({qualified(method, module.empty() ? "(root)" : module), op, scheme, in_decibels(snr),
                note});
    ++shown;
  }
  text += "The worst output with each layer alone quantized, worst first:\n" + layers.text();
  if (shown < report.layers.size())
    text += fmt::format("  and {} more\n", report.layers.size() - shown);
  return text;
}

std::string outputs_text(const Verification& verification) {
  Table table("<>>><");
  table.add({"", "largest error", "signal to noise", "exactly equal", ""});
  int index = 0;
  for (const Verification::Difference& output : verification.outputs) {
    table.add({fmt::format("output_{}", index++), fmt::format("{:.3g}", output.largest),
               in_decibels(output.snr), fmt::format("{:.1f}%", 100 * output.agreement),
               output.is_acceptable ? "ok" : "WRONG"});
  }
  return table.text();
}

std::string divergence_text(const Verification::Layer& layer) {
  return fmt::format("the first layer that diverges is {}: {}{}{}, by up to {:.3g} ({})",
                     layer.module.empty() ? "(root)" : layer.module, layer.op,
                     layer.line.empty() ? "" : " at ", layer.line, layer.difference.largest,
                     in_decibels(layer.difference.snr));
}

std::string progress_bar(std::string_view stage, int64_t done, int64_t total) {
  constexpr int64_t kWidth = 24;
  return fmt::format("{} [{:{}}] {}/{}", stage, std::string(done * kWidth / total, '#'), kWidth,
                     done, total);
}

}  // namespace rushlight
