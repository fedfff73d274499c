// /v1/embeddings.
#include <algorithm>
#include <cstddef>
#include <span>

#include <fmt/core.h>

#include "server/endpoints.h"
#include "server/parameters.h"

namespace rushlight::server {
namespace {

constexpr size_t kMaxInputs = 2048;  // As at OpenAI.

std::string base64_of(std::span<const std::byte> bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - at);
    uint32_t bits = 0;
    for (size_t i = 0; i < count; ++i)
      bits |= std::to_integer<uint32_t>(bytes[at + i]) << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) text += i <= count ? kDigits[(bits >> (18 - 6 * i)) & 63] : '=';
  }
  return text;
}

std::vector<std::string> read_texts(JsonValue input) {
  std::vector<std::string> texts;
  for (const JsonValue item : one_or_more(input, kMaxInputs)) {
    // A client that sends tokens has made them with OpenAI's tokenizer, and not the model's.
    if (item.kind() != JsonValue::Kind::kString)
      refuse("input", "expected a string or an array of strings; tokens are not supported");
    texts.emplace_back(item.string());
  }
  return texts;
}

}  // namespace

Reply embeddings(Models& models, const Connection& client, std::string_view body) {
  const JsonDocument document(body);
  Parameters fields(document.root());
  const auto name = fields.get<std::string_view>("model");
  const std::vector<std::string> texts = read_texts(fields.get("input"));
  const auto format = fields.find<std::string_view>("encoding_format").value_or("float");
  if (format != "float" && format != "base64")
    refuse("encoding_format", "expected float or base64");
  const auto dimensions = fields.find<int64_t>("dimensions");
  fields.ignore({"user"});
  fields.refuse_the_rest();

  Embeddings result;
  models.find<Embedder>(name).run<Embedder>(
      client, [&](Embedder& embedder, Lease& /*lease*/) { result = embedder.embed(texts); });
  if (dimensions && *dimensions != result.width)
    refuse("dimensions", fmt::format("only the model's own {} are supported", result.width));

  std::vector<Json> rows;
  for (int64_t index = 0; index < std::ssize(texts); ++index) {
    const auto row = std::span(result.values).subspan(index * result.width, result.width);
    const Json numbers =
        format == "float" ? Json::array(row, Json::exact) : base64_of(std::as_bytes(row));
    rows.push_back(
        Json::object({{"object", "embedding"}, {"index", index}, {"embedding", numbers}}));
  }
  const Json usage =
      Json::object({{"prompt_tokens", result.tokens}, {"total_tokens", result.tokens}});
  return {Json::object(
              {{"object", "list"}, {"data", Json::array(rows)}, {"model", name}, {"usage", usage}})
              .text()};
}

}  // namespace rushlight::server
