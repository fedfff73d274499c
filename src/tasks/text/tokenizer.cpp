#include "rushlight/tokenizer.h"

#include <utility>

#include "support/utf8.h"
#include "tasks/text/stages.h"
#include "tasks/text/tokenizer_parts.h"

namespace rushlight {
namespace {

// Wraps the tokens that go around a text in those of one more stage.
void add_post_processor(JsonValue stage, std::vector<Token>& prefix, std::vector<Token>& suffix) {
  const std::string_view type = stage["type"].string();
  std::vector<Token> before;
  if (type == "RobertaProcessing") {
    before = {tasks::token_id(stage["cls"].at(1))};
    suffix.push_back(tasks::token_id(stage["sep"].at(1)));
  } else if (type == "TemplateProcessing") {
    std::vector<Token>* side = &before;
    for (const JsonValue item : stage["single"]) {
      if (const std::optional<JsonValue> special = item.find("SpecialToken")) {
        for (const JsonValue id : stage["special_tokens"][(*special)["id"].string()]["ids"])
          side->push_back(tasks::token_id(id));
        if (side->size() > kMaxTemplateTokens)
          item.reject(fmt::format("expected at most {} tokens around a text", kMaxTemplateTokens));
      } else if (std::exchange(side, &suffix) == &suffix) {
        item.reject("a template that repeats its text is not supported");
      }
    }
  } else if (type != "ByteLevel") {  // That one only moves offsets.
    tasks::unsupported("post-processor", stage,
                       "TemplateProcessing, RobertaProcessing or ByteLevel");
  }
  prefix.insert(prefix.begin(), before.begin(), before.end());
}

}  // namespace

tasks::TokenizerParts::TokenizerParts(JsonValue tokenizer)
    : normalizer(tokenizer),
      pre_tokenizer(tokenizer),
      model(tokenizer["model"]),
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
  for (const JsonValue stage : stages_of(tokenizer.find("post_processor"), "processors"))
    add_post_processor(stage, prefix, suffix);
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
    for_each_text(normalized_tokens, normalizer(raw), [&](const MarkedText& part) {
      for (const Word& word : pre_tokenizer.split({part.text(), is_first}))
        model.encode(word.text, markers, tokens);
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

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  tasks::TextStream stream(parts_->spellings, true);
  std::string text;
  for (const Token token : tokens) text += stream.push(token);
  return text + stream.finish();
}

}  // namespace rushlight
