#include <cmath>
#include <random>

#include <gmock/gmock.h>

#include "support/error.h"
#include "tasks/grammar/json_grammar.h"
#include "tasks/grammar/matcher.h"
#include "tasks/grammar/reply_format.h"

namespace rushlight::tasks {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

struct Compiled {
  explicit Compiled(std::string_view schema) : document(schema) {
    SchemaReader reader;
    JsonGrammar json(grammar);
    start = json.value({&reader.read(document.root())});
    json.finish();
    grammar.close();
  }

  bool allows(std::string_view text) { return grammar.matches(start, text); }

  JsonDocument document;
  Grammar grammar;
  Expr start = kNothing;
};

void expect_language(std::string_view schema, std::initializer_list<std::string_view> allowed,
                     std::initializer_list<std::string_view> others) {
  Compiled compiled(schema);
  for (const std::string_view text : allowed) EXPECT_TRUE(compiled.allows(text)) << schema << text;
  for (const std::string_view text : others) EXPECT_FALSE(compiled.allows(text)) << schema << text;
}

TEST(JsonGrammar, AllowsJsonAndNothingElse) {
  expect_language("true",
                  {"-0.5e+3", R"("é\u00e9\ud83d\ude00\/😀")", "[[], {}, null]",
                   "{\n  \"a\": [\n    true\n  ]\n}"},
                  {"01", "1.", "[1,]", "{\"a\"}", "\"\n\"", R"("\ud83d")", "\"\xC3\"",
                   "\"\xED\xA0\x80\"", "\"\xC0\x80\"", "\"\xF4\x90\x80\x80\"", "[  1]", "NaN"});
}

TEST(JsonGrammar, FollowsObjectsAndArrays) {
  expect_language(
      R"({"properties": {"a": {}, "b": {}, "c": {}}, "required": ["b"],
                      "additionalProperties": {"type": "null"}})",
      {R"({"b":1})", R"({"a":1,"b":1,"c":1,"cc":null})", R"({"b":1,"":null})"},
      {"{}", R"({"a":1})", R"({"b":1,"d":1})", R"({"b":1,"b":null})", R"({"b":1,"\u0062":null})"});
  expect_language(R"({"prefixItems": [{"const": 1}, {"const": 2}], "items": {"const": 3},
                      "minItems": 1, "maxItems": 4})",
                  {"[1]", "[1,2]", "[1,2,3,3]"}, {"[]", "[2]", "[1,3]", "[1,2,3,3,3]"});
  expect_language(R"({"type": "array", "items": {"$ref": "#"}, "maxItems": 1})", {"[[[[]]]]"},
                  {"[[[],[]]]", "[1]"});
  expect_language(R"({"enum": [1, 2.0, 7, "ab", "abc", null], "maximum": 5, "maxLength": 2,
                      "allOf": [{"type": ["integer", "string"]}]})",
                  {"1", "2", "\"ab\""}, {"7", "\"abc\"", "null"});
}

TEST(JsonGrammar, ComparesNumbersAsTheirValuesDo) {
  const std::vector<double> bounds = {-120, -9.75, -1, -0.25, 0, 0.5, 7, 10, 99.5};
  for (const double low : bounds) {
    for (const double high : bounds) {
      Compiled compiled(fmt::format(R"({{"exclusiveMinimum": {}, "maximum": {}}})", low, high));
      for (int quarters = -500; quarters <= 500; ++quarters) {
        const double x = quarters / 4.0;
        for (const std::string& text : {fmt::format("{}", x), fmt::format("{:.3f}", x)})
          ASSERT_EQ(compiled.allows(text), low < x && x <= high) << low << " " << high << " " << x;
      }
    }
  }
  expect_language(R"({"exclusiveMaximum": 1})", {"0.999"}, {"0.99999999999999999999"});
  expect_language(R"({"multipleOf": 7, "minimum": -14})", {"-14", "0", "700"}, {"-21", "8"});
}

TEST(JsonGrammar, FollowsPatterns) {
  expect_language(R"({"pattern": "b+\"", "maxLength": 4})", {R"("ébb\"")", R"("b\"\n")"},
                  {R"("b")", R"("aabb\"")"});
  expect_language(R"({"pattern": "^(?!^[-+.]*$)[+-]?\\d*\\.?\\d*$"})", {"\"-1.5\"", "\".5\""},
                  {"\"\"", "\"-.\"", "\"1x\""});
  expect_language(R"({"pattern": "^[^\\d]$"})", {"\"a\""}, {"\"1\"", "\"٣\""});
  expect_language(R"({"format": "date"})", {"\"2024-02-29\"", "\"2000-02-29\"", "\"1999-12-31\""},
                  {"\"2023-02-29\"", "\"1900-02-29\"", "\"2024-04-31\""});
}

// Each byte is the token of that number. The words follow, and then two special tokens.
class Replies : public ::testing::Test {
 protected:
  static constexpr auto kWords = std::to_array<std::string_view>(
      {R"({\")", R"(\":)", R"(\"})", R"(\",)", "name", "ab", "abc", "é", "aé", "12", "<tool",
       "_call>x", "]]", R"(a\\)", "aaaaaaaaaaaaaaaaaaaa"});
  static constexpr Token kCall = 256 + kWords.size(), kStop = kCall + 1;

  static std::string tokenizer_text() {
    std::string entries;
    for (int byte = 0; byte < 256; ++byte) entries += fmt::format(R"("<0x{0:02X}>": {0},)", byte);
    for (size_t at = 0; at < kWords.size(); ++at)
      entries += fmt::format(R"("{}": {},)", kWords[at], 256 + at);
    entries.pop_back();
    return fmt::format(R"({{"added_tokens": [{{"id": {}, "content": "<call>", "special": true}},
                                             {{"id": {}, "content": "</s>", "special": true}}],
        "decoder": {{"type": "Sequence", "decoders": [{{"type": "ByteFallback"}}, {{"type": "Fuse"}},
                    {{"type": "Strip", "content": " ", "start": 1, "stop": 0}}]}},
        "model": {{"type": "BPE", "merges": [], "vocab": {{{}}}}}}})",
                       kCall, kStop, entries);
  }

  // Says `text` byte by byte, with kCall for '@'. None if a token, or the stop, is not allowed.
  std::optional<Generation> say(std::string_view text, const GenerateOptions& options,
                                std::string_view form = "", bool stops = true) const {
    const JsonDocument settings(form.empty() ? "null" : form);
    ReplyFormats formats(tokenizer, form.empty() ? std::nullopt : std::optional(settings.root()));
    const std::unique_ptr<ReplyFormat> reply = formats.start(options, {&kStop, 1}, true, {});
    TextStream stream(tokenizer.spellings, true);
    std::vector<Token> tokens;
    for (const char byte : text) tokens.push_back(byte == '@' ? kCall : static_cast<uint8_t>(byte));
    if (stops) tokens.push_back(kStop);
    Generation result;
    for (const Token token : tokens) {
      std::vector<float> logits(kStop + 1);
      reply->mask(logits, 1000);
      if (std::isinf(logits[token])) return std::nullopt;
      result.text += reply->accept(token, stream.push(token));
    }
    result.text += reply->finish(result.tool_calls);
    for (const ToolCall& call : result.tool_calls) result.text += "|" + call.name + call.arguments;
    return result;
  }

  JsonDocument document{tokenizer_text()};
  TokenizerParts tokenizer{document.root()};
  GenerateOptions with_tools = {.tools = R"([
      {"type": "function", "function": {"name": "f"}},
      {"type": "function", "function": {"name": "fg", "parameters": {"required": ["s"],
        "properties": {"s": {"type": "string"}, "x": {"type": ["array", "string", "boolean"]}}}}}])"};
};

TEST_F(Replies, TheMaskIsWhatEachTokensBytesGive) {
  const Vocabulary vocabulary(tokenizer.spellings, kStop + 1, {});
  std::mt19937 random(0);
  for (const char* schema : {"{}", R"({"type": "string", "minLength": 3, "maxLength": 21})",
                             R"({"type": "string", "pattern": "^[a-cé]+\\d$"})"}) {
    for (int run = 0; run < 20; ++run) {
      Compiled ours(schema), plain(schema);
      Matcher matcher(ours.grammar, ours.start, vocabulary, {&kStop, 1}, false);
      Expr state = plain.start;
      for (int step = 0; step < 30; ++step) {
        std::vector<float> logits(kStop + 1, step % 2 == 0 ? 1 : -INFINITY);
        matcher.mask(logits, 1000);
        std::vector<Token> allowed;
        for (Token token = 0; token <= kStop; ++token) {
          const std::optional<std::string> bytes = tokenizer.spellings.bytes_of(token, false);
          const bool fits = bytes ? plain.grammar.after(state, *bytes) != kNothing
                                  : token == kStop && plain.grammar.shortest(state) == 0;
          ASSERT_EQ(std::isfinite(logits[token]), fits) << schema << token;
          if (fits && bytes) allowed.push_back(token);
        }
        if (allowed.empty()) break;
        const Token token = allowed[random() % allowed.size()];
        matcher.accept(token);
        state = plain.grammar.after(state, vocabulary.bytes[token]);
      }
    }
  }
}

TEST_F(Replies, TheBudgetCountsTokensAndNotBytes) {
  ReplyFormats formats(tokenizer, std::nullopt);
  const GenerateOptions options = {.json_schema = R"({"type": "object", "required": ["name"]})"};
  std::vector<float> logits(kStop + 1);
  EXPECT_THAT([&] { formats.start(options, {&kStop, 1}, true, {})->mask(logits, 4); },
              ThrowsMessage<Error>(HasSubstr("takes 5 tokens")));
  formats.start(options, {&kStop, 1}, true, {})->mask(logits, 5);
  EXPECT_EQ(std::ranges::count(logits, 0), 1);
  EXPECT_EQ(logits[256], 0);
}

TEST_F(Replies, ALongReplyOutlivesItsCaches) {
  const Vocabulary vocabulary(tokenizer.spellings, kStop + 1, {});
  Compiled compiled(R"({"items": {"maxLength": 5000}})");
  Matcher matcher(compiled.grammar, compiled.start, vocabulary, {&kStop, 1}, false);
  matcher.accept('[');
  matcher.accept('"');
  for (int length = 0; length <= 5000; ++length) {
    std::vector<float> logits(kStop + 1);
    matcher.mask(logits, 10'000);
    ASSERT_EQ(logits['a'] == 0, length < 5000);
    matcher.accept(length < 5000 ? 'a' : '"');
  }
  EXPECT_LT(compiled.grammar.garbage(), 100'000);
}

TEST_F(Replies, TextIsFreeUntilACallStarts) {
  const std::string call =
      "<tool_call>\n{\"name\": \"fg\", \"arguments\": {\"s\": \"}\"}}\n</tool_call>";
  EXPECT_EQ(say("a <tool b \n", with_tools).value().text, "a <tool b \n");
  EXPECT_EQ(say("So:\n" + call + "\n" + call, with_tools).value().text,
            R"(So:|fg{"s": "}"}|fg{"s": "}"})");
  EXPECT_EQ(say("So" + call.substr(0, 45), with_tools, "", false).value().text, "So");
  EXPECT_FALSE(say("<tool_call>x", with_tools));
  EXPECT_FALSE(say(call.substr(0, 45), with_tools));
  with_tools.tool_choice = "none";
  EXPECT_FALSE(say(call, with_tools));
  with_tools.tool_choice = "f";
  EXPECT_FALSE(say(call, with_tools));
  with_tools.tool_choice = "required";
  EXPECT_TRUE(say(call, with_tools));
  EXPECT_FALSE(say("So", with_tools));
}

TEST_F(Replies, KeysAndValuesBecomeJson) {
  const std::string form = fmt::format(R"({{"trigger": [{0}], "before_name": [], "after_name": [],
      "after_arguments": ["."], "between": [{0}], "end": [{1}, "\n"],
      "pairs": {{"before_key": ["<"], "after_key": ["="], "after_value": [">"], "true": ["True"],
                 "false": ["False"], "null": ["None"]}}}})",
                                       kCall, kStop);
  EXPECT_EQ(
      say("Hm @fg<s=1\"\n><x=[\">\"]>.@f.@fg<s=True><x=True>.", with_tools, form).value().text,
      R"(Hm|fg{"s": "1\"\n", "x": [">"]}|f{}|fg{"s": "True", "x": true})");
  EXPECT_EQ(say("@fg<s=><x=[1>.", with_tools, form).value().text, R"(|fg{"s": "", "x": "[1"})");
  EXPECT_FALSE(say("@fg<x=1>.", with_tools, form));
  EXPECT_FALSE(say("@fg<s=@>.", with_tools, form));
}

TEST_F(Replies, ACallKeepsTheSpaceThatTheDecoderStrips) {
  const std::string form = fmt::format(R"({{"trigger": [{}], "before_name": [" "], "end": [],
      "after_name": [], "after_arguments": []}})",
                                       kCall);
  EXPECT_EQ(say("@ f{}", with_tools, form).value().text, "|f{}");
}

TEST_F(Replies, AValueMayStartAsACallDoes) {
  const std::string_view form = R"({"trigger": ["{\"name\": \""], "before_name": [], "end": [],
      "after_name": ["\", \"parameters\": "], "after_arguments": ["}"]})";
  EXPECT_EQ(say(R"(As {"name": "Bo"})", with_tools, form).value().text, R"(As {"name": "Bo"})");
  with_tools.json_schema = R"({"properties": {"name": {}}})";
  EXPECT_EQ(say(R"({"name": "f"})", with_tools, form).value().text, R"({"name": "f"})");
  EXPECT_EQ(say(R"({"name": "f", "parameters": {}})", with_tools, form).value().text, "|f{}");
  EXPECT_FALSE(say("Hello", with_tools, form));
}

}  // namespace
}  // namespace rushlight::tasks
