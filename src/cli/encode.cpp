#include "cli/encode.h"

#include <cstdio>
#include <iostream>

#include <fmt/ranges.h>

#include "cli/open_model.h"
#include "frontend/errors.h"
#include "frontend/json.h"
#include "frontend/text.h"
#include "rushlight/classifier.h"
#include "rushlight/embedder.h"
#include "support/utf8.h"

namespace rushlight::cli {
namespace {

// Waits for one line, and takes those that have already arrived after it. So a file is embedded in
// batches, and a program that writes a line and waits gets its answer.
std::vector<std::string> next_lines(size_t most, int64_t& line_number) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::vector<std::string> lines;
  for (std::string line; lines.size() < most && std::getline(std::cin, line);) {
    if (++line_number == 1 && line.starts_with(kByteOrderMark))
      line.erase(0, kByteOrderMark.size());
    if (line.ends_with('\r')) line.pop_back();
    lines.push_back(line);
    if (std::cin.rdbuf()->in_avail() <= 0) break;
  }
  if (std::cin.bad()) fail("cannot read standard input");
  return lines;
}

std::vector<Classification> classify_inputs(Classifier& classifier,
                                            const ClassifyRequest& request) {
  if (!classifier.takes_images()) {
    std::vector<TextInput> texts;
    texts.reserve(request.inputs.size());
    for (const std::string& text : request.inputs)
      texts.push_back(request.query ? TextInput{*request.query, text} : TextInput{text});
    return classifier.classify(texts);
  }
  if (request.query) throw UsageError("--query: expected a model for texts, found one for images");
  std::vector<Classification> results;
  results.reserve(request.inputs.size());
  for (const std::string& path : request.inputs)
    results.push_back(classifier.classify(read_image(path)));
  return results;
}

// Scores near 1 still rank passages, so they get all of a float's digits.
std::string labels_as_json(std::span<const LabelScore> labels) {
  const auto object = [](const LabelScore& entry) {
    return fmt::format(R"({{"label": {}, "score": {}}})", Json(entry.label).text(), entry.score);
  };
  return "[" + comma_list(labels, object) + "]";
}

}  // namespace

void embed_command(const ModelRequest& request) {
  auto embedder = open_task<Embedder>(request);
  std::ios::sync_with_stdio(false);  // Or std::cin cannot tell what has arrived.
  constexpr size_t kMaxLines = 4096;
  for (int64_t line_number = 0;;) {
    int64_t number = line_number;
    const std::vector<std::string> lines =
        next_lines(embedder.takes_images() ? 1 : kMaxLines, line_number);
    if (lines.empty()) return;
    Embeddings rows;
    if (embedder.takes_images()) {
      const Image image = read_image(lines[0]);
      rows = embedder.embed({&image, 1});
    } else {
      for (const std::string& line : lines) require_utf8(line, fmt::format("line {}", ++number));
      rows = embedder.embed(lines);
    }
    for (auto row = rows.values.begin(); row != rows.values.end(); row += rows.width)
      fmt::print("[{}]\n", fmt::join(row, row + rows.width, ", "));
    if (std::fflush(stdout) != 0) return;  // The caller reports it.
  }
}

void classify_command(const ClassifyRequest& request) {
  auto classifier = open_task<Classifier>(request.model);
  const std::vector<Classification> results = classify_inputs(classifier, request);
  const size_t top = request.top.value_or(request.json ? INT32_MAX : 5);
  for (size_t i = 0; i < results.size(); ++i) {
    const auto best = std::span(results[i]).first(std::min(top, results[i].size()));
    if (request.json) {
      fmt::print("{}\n", labels_as_json(best));
      continue;
    }
    if (results.size() > 1) fmt::print("{}\n", printable(request.inputs[i]));
    for (const auto& [label, score] : best)
      fmt::print("{}{:.4f}  {}\n", results.size() > 1 ? "  " : "", score, printable(label));
  }
}

}  // namespace rushlight::cli
