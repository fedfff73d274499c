#include "rushlight/tokenizer.h"

#include "support/utf8.h"
#include "tasks/text/stages.h"
#include "tasks/text/tokenizer_parts.h"

namespace rushlight {
namespace {

decltype(tasks::TokenizerParts::model) model_in(JsonValue model) {
  const std::optional<JsonValue> type = model.find("type");
  const auto is = [&](std::string_view name, std::string_view telling_member) {
    return type ? type->string() == name
                : model.find(telling_member).has_value();  // The oldest files leave the type out.
  };
  if (is("BPE", "merges")) return tasks::BytePairs(model);
  if (is("WordPiece", "max_input_chars_per_word")) return tasks::WordPieces(model);
  if (is("Unigram", "unk_id")) return tasks::Unigram(model);
  fail("the model {} is not supported; expected BPE, WordPiece or Unigram",
       type ? type->string() : "without a type");
}

}  // namespace

tasks::TokenizerParts::TokenizerParts(JsonValue tokenizer)
    : normalizer(tokenizer),
      pre_tokenizer(tokenizer),
      model(model_in(tokenizer["model"])),
      post_processor(tokenizer),
      spellings(tokenizer, &normalizer) {
  for (const JsonValue entry : tokenizer["added_tokens"]) {
    const std::string content(entry["content"].string());
    added[token_id(entry["id"])] = {content, flag(entry, "special")};
    if (flag(entry, "normalized")) {
      normalized_tokens.add(normalizer(content), entry);
    } else {
      raw_tokens.add(content, entry);
    }
  }
  std::vector<Token>* side = &prefix;
  for (const TokenTemplate::Item& item : post_processor.single().items) {
    if (item.token) {
      side->push_back(*item.token);
    } else {
      side = &suffix;
    }
  }
}

std::vector<Token> tasks::TokenizerParts::encode(const MarkedText& text,
                                                 const Markers& markers) const {
  std::vector<Token> tokens;
  bool is_first = true;
  const auto for_each_text = [&](const AddedTokens& sought, const MarkedText& whole,
                                 const auto& visit) {
    for (const auto& [part, token] : sought.split(whole, markers)) {
      if (token) {
        tokens.push_back(*token);
      } else {
        visit(part);
      }
      is_first = false;
    }
  };
  for_each_text(raw_tokens, text, [&](const MarkedText& raw) {
    for_each_text(normalized_tokens, normalizer(raw, &is_first), [&](const MarkedText& part) {
      for (const Word& word : pre_tokenizer.split({part.text(), is_first}))
        std::visit([&](const auto& kind) { kind.encode(word.text, markers, tokens); }, model);
    });
  });
  return tokens;
}

Tokenizer::Tokenizer(std::string_view json)
    : parts_(with_context("tokenizer.json", [&] {
        return std::make_shared<const Parts>(JsonDocument(json).root());
      })) {}

std::vector<Token> Tokenizer::encode(std::string_view text, bool adds_special_tokens) const {
  require_utf8(text, "the text");
  std::vector<Token> tokens = parts_->encode({text, true}, {});
  if (adds_special_tokens) {
    tokens.insert(tokens.begin(), parts_->prefix.begin(), parts_->prefix.end());
    tokens.insert(tokens.end(), parts_->suffix.begin(), parts_->suffix.end());
  }
  return tokens;
}

Encoding Tokenizer::encode_pair(std::string_view first, std::string_view second) const {
  return parts_->post_processor.pair().filled(encode(first, false), encode(second, false));
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  tasks::TextStream stream(parts_->spellings, true);
  std::string text;
  for (const Token token : tokens) text += stream.push(token);
  return text + stream.finish();
}

}  // namespace rushlight
