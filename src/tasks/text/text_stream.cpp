#include "tasks/text/text_stream.h"

#include <array>
#include <charconv>
#include <utility>

#include "support/utf8.h"
#include "tasks/text/byte_level.h"
#include "tasks/text/regex.h"
#include "tasks/text/stages.h"
#include "tasks/text/token_map.h"

namespace rushlight::tasks {
namespace {

// "<0x41>" is "A".
std::string from_byte_token(const std::string& token, bool /*is_first*/) {
  uint8_t byte = 0;
  const bool matches = token.size() == 6 && token.starts_with("<0x") && token.ends_with('>') &&
                       std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5];
  return matches ? std::string(1, static_cast<char>(byte)) : token;
}

// Takes back the spaces that WordPiece puts before punctuation and English contractions.
std::string cleaned_up(std::string text) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kRules = {
      {{" .", "."},
       {" ?", "?"},
       {" !", "!"},
       {" ,", ","},
       {" ' ", "'"},
       {" n't", "n't"},
       {" 'm", "'m"},
       {" do not", " don't"},
       {" 's", "'s"},
       {" 've", "'ve"},
       {" 're", "'re"}}};
  for (const auto& [from, to] : kRules) {
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
      text.replace(at, from.size(), to);
  }
  return text;
}

// How many of the first bytes could begin a character that needs more. Unicode has one U+FFFD
// stand for all of those.
size_t unfinished_length(std::string_view bytes) {
  for (size_t length = std::min<size_t>(bytes.size(), 3); length > 0; --length) {
    for (const char filler : {'\x80', '\xA0'}) {
      const std::string filled = std::string(bytes.substr(0, length)).append(3, filler);
      if (first_character(filled).length > length) return length;
    }
  }
  return 0;
}

}  // namespace

Spellings::Spellings(JsonValue tokenizer, const Normalizer* normalizer) {
  const auto set = [&](std::string_view text, Token id) {
    const auto index = static_cast<size_t>(id);
    tokens_.resize(std::max(tokens_.size(), index + 1));
    tokens_[index] = text;
  };
  for_each_token(tokenizer["model"]["vocab"], set);
  for (const JsonValue entry : tokenizer["added_tokens"]) {
    const std::string content(flag(entry, "special") ? "" : entry["content"].string());
    set(normalizer != nullptr && flag(entry, "normalized") ? (*normalizer)(content) : content,
        token_id(entry["id"]));
  }

  if (!tokenizer.find("decoder")) {
    stages_.emplace_back(
        [](const std::string& token, bool is_first) { return is_first ? token : " " + token; });
  }
  bool is_fused = false;
  for (const JsonValue stage : stages_of(tokenizer.find("decoder"), "decoders")) {
    add_decoder(stage, is_fused);
    is_fused |= stage["type"].string() == "Fuse" || stage["type"].string() == "ByteLevel";
  }
}

// Once tokens are fused, a stage sees the whole text, which a stream can follow only at its start.
void Spellings::add_decoder(JsonValue stage, bool is_fused) {
  const std::string_view type = stage["type"].string();
  if (type == "Fuse") return;
  if (is_fused && type == "Strip" && stage["content"].string() == " " &&
      stage["stop"].integer() == 0) {
    stripped_spaces_ = stage["start"].integer();
  } else if (is_fused) {
    unsupported("decoder", stage, "only a Strip of leading spaces once the tokens are fused");
  } else if (type == "ByteLevel") {
    stages_.emplace_back([](const std::string& token, bool) { return from_byte_alphabet(token); });
  } else if (type == "ByteFallback") {
    stages_.emplace_back(from_byte_token);
  } else if (type == "WordPiece") {
    stages_.emplace_back([prefix = std::string(stage["prefix"].string()),
                          cleans_up = flag(stage, "cleanup")](std::string token, bool is_first) {
      if (!is_first) token = token.starts_with(prefix) ? token.substr(prefix.size()) : " " + token;
      return cleans_up ? cleaned_up(std::move(token)) : token;
    });
  } else if (type == "Replace" || type == "Metaspace") {
    const bool is_space = type == "Metaspace";
    const Regex pattern =
        is_space ? Regex::literal(stage["replacement"].string()) : Regex(stage["pattern"]);
    const std::string content = is_space ? " " : replacement_in(stage["content"]);
    const std::string first = is_space && prepend_scheme(stage) != "never" ? "" : content;
    stages_.emplace_back([=](const std::string& token, bool is_first) {
      // A stray byte from ByteFallback is no subject for a pattern.
      const bool is_stray = token.size() == 1 && (token[0] & 0x80) != 0;
      return is_stray ? token : pattern.replace_all(token, is_first ? first : content);
    });
  } else {
    unsupported("decoder", stage, "ByteLevel, Metaspace, WordPiece, Replace, ByteFallback or Fuse");
  }
}

std::optional<std::string> Spellings::bytes_of(Token token, bool is_first) const {
  if (token < 0 || token >= std::ssize(tokens_) || tokens_[token].empty()) return std::nullopt;
  std::string bytes = tokens_[token];
  for (const auto& stage : stages_) {
    bytes = stage(bytes, is_first);
    check_growth(tokens_[token].size(), bytes.size());
  }
  return bytes;
}

std::string TextStream::push(Token token) {
  const std::optional<std::string> bytes = spellings_.bytes_of(token, is_first_);
  if (!bytes) return {};
  is_first_ = false;
  pending_ += *bytes;
  std::string text;
  std::string_view rest = pending_;
  while (!rest.empty()) {
    const auto [code, length] = first_character(rest);
    const size_t unfinished = length == 1 ? unfinished_length(rest) : 0;
    if (unfinished == rest.size()) break;
    if (code == ' ' && spaces_to_strip_ > 0) {
      --spaces_to_strip_;
    } else {
      spaces_to_strip_ = 0;
      text += to_utf8(code);
    }
    rest.remove_prefix(std::max(length, unfinished));
  }
  pending_.erase(0, pending_.size() - rest.size());
  return text;
}

std::string TextStream::finish() {
  return std::exchange(pending_, {}).empty() ? "" : to_utf8(kReplacementCharacter);
}

}  // namespace rushlight::tasks
