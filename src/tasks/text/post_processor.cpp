#include "tasks/text/post_processor.h"

#include <algorithm>

#include "tasks/text/stages.h"
#include "tasks/text/token_map.h"

namespace rushlight::tasks {
namespace {

using TemplateItem = TokenTemplate::Item;

constexpr TemplateItem kFirstText = {};
constexpr TemplateItem kSecondText = {.is_second_text = true, .type = 1};

bool is_text_item(const TemplateItem& item) { return !item.token; }

TokenTemplate template_in(JsonValue items, JsonValue special_tokens) {
  TokenTemplate result;
  for (const JsonValue item : items) {
    const JsonValue part = item.alternative();
    const std::string_view name = part["id"].string();
    const std::optional<JsonValue> type_id = part.find("type_id");
    const int64_t type = type_id ? token_id(*type_id) : 0;
    if (part.key() == "SpecialToken") {
      for (const JsonValue id : special_tokens[name]["ids"])
        result.items.push_back({token_id(id), false, type});
    } else {
      result.items.push_back({std::nullopt, name == "B", type});
    }
    if (result.items.size() > kMaxTemplateTokens)
      item.reject(fmt::format("expected at most {} tokens around a text", kMaxTemplateTokens));
  }
  return result;
}

bool has_each_text_once(const TokenTemplate& form, bool is_pair) {
  return std::ranges::count_if(form.items, is_text_item) == (is_pair ? 2 : 1) &&
         std::ranges::count_if(form.items, &TemplateItem::is_second_text) == (is_pair ? 1 : 0);
}

}  // namespace

Encoding TokenTemplate::filled(std::span<const Token> first, std::span<const Token> second) const {
  Encoding result;
  result.tokens.reserve(first.size() + second.size() + items.size());
  result.types.reserve(result.tokens.capacity());
  for (const Item& item : items) {
    const std::span<const Token> text = item.is_second_text ? second : first;
    const std::span<const Token> part = item.token ? std::span(&*item.token, 1) : text;
    result.tokens.insert(result.tokens.end(), part.begin(), part.end());
    result.types.resize(result.tokens.size(), item.type);
  }
  return result;
}

int64_t TokenTemplate::special_count() const {
  return std::ssize(items) - std::ranges::count_if(items, is_text_item);
}

PostProcessor::PostProcessor(JsonValue tokenizer)
    : single_{{kFirstText}}, pair_(TokenTemplate{{kFirstText, kSecondText}}) {
  for (const JsonValue stage : stages_of(tokenizer.find("post_processor"), "processors")) {
    const std::string_view type = stage["type"].string();
    if (type == "BertProcessing" || type == "RobertaProcessing") {
      const TemplateItem cls = {token_id(stage["cls"].at(1))};
      const TemplateItem sep = {token_id(stage["sep"].at(1))};
      const TokenTemplate bert = {{cls, kFirstText, sep, kSecondText, {sep.token, false, 1}}};
      const TokenTemplate roberta = {{cls, kFirstText, sep, sep, {.is_second_text = true}, sep}};
      add({{cls, kFirstText, sep}}, type == "BertProcessing" ? bert : roberta);
    } else if (type == "TemplateProcessing") {
      const TokenTemplate single = template_in(stage["single"], stage["special_tokens"]);
      if (!has_each_text_once(single, false))
        stage["single"].reject("a template that repeats its text, or lacks it, is not supported");
      const std::optional<JsonValue> pair = stage.find("pair");
      add(single, pair ? template_in(*pair, stage["special_tokens"]) : TokenTemplate());
    } else if (type != "ByteLevel") {  // That one only moves offsets.
      unsupported("post-processor", stage,
                  "TemplateProcessing, BertProcessing, RobertaProcessing or ByteLevel");
    }
  }
}

// A later stage wraps what the earlier ones give, which has a meaning only for a single text.
void PostProcessor::add(const TokenTemplate& single, const TokenTemplate& pair) {
  const bool takes_pairs = single_.special_count() == 0 && has_each_text_once(pair, true);
  pair_ = takes_pairs ? std::optional(pair) : std::nullopt;
  std::vector<TemplateItem> items = single.items;
  const auto text = std::ranges::find_if(items, is_text_item);
  for (TemplateItem& inner : single_.items) inner.type = text->type;
  items.insert(items.erase(text), single_.items.begin(), single_.items.end());
  single_.items = std::move(items);
}

const TokenTemplate& PostProcessor::pair() const {
  if (!pair_) fail("expected a single text, since this tokenizer has no template for a pair");
  return *pair_;
}

}  // namespace rushlight::tasks
