#include <cmath>

#include <gmock/gmock.h>

#include "tasks/generation/drafter.h"
#include "tasks/generation/sampler.h"
#include "tasks/generation/stop_filter.h"
#include "tasks/text/text_stream.h"
#include "tasks/text/tokenizer_parts.h"

namespace rushlight::tasks {
namespace {

using ::testing::ElementsAre;

constexpr std::string_view kTokenizer = R"({
  "added_tokens": [{"id": 9, "content": "<s>", "special": true, "lstrip": true}],
  "normalizer": {"type": "NFC"},
  "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"},
  "decoder": {"type": "Sequence", "decoders": [
    {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"},
    {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]},
  "model": {"byte_fallback": true, "merges": ["a a", ["▁", "aa"]], "vocab": {
    "▁": 0, "a": 1, "aa": 2, "▁aa": 3, "é": 4, "<0xE2>": 5, "<0x82>": 6, "<0xAC>": 7}}})";

// What a drafter offers once it has seen the text grow to its whole length.
std::vector<Token> draft_after(const std::vector<Token>& text, size_t most) {
  Drafter drafter;
  std::span<const Token> draft;
  for (size_t size = 1; size <= text.size(); ++size)
    draft = drafter.after(std::span(text).first(size), most);
  return {draft.begin(), draft.end()};
}

TEST(Drafter, GoesOnAsTheTextDidBefore) {
  std::vector<Token> text(70);
  for (Token i = 0; i < 70; ++i) text[i] = i % 40;
  EXPECT_THAT(draft_after(text, 3), ElementsAre(30, 31, 32));
  EXPECT_THAT(draft_after(std::vector<Token>(30, 5), 4), ElementsAre(5, 5, 5, 5));
  EXPECT_THAT(draft_after({1, 2, 3}, 4), ElementsAre());
}

TEST(Drafter, StopsGuessingFromMatchesThatKeepFailing) {
  std::vector<Token> text;
  for (Token i = 0; i < 30; ++i) text.insert(text.end(), {1, 2, 3, 4, 5, 6, 100 + i});
  text.insert(text.end(), {1, 2, 3, 4, 5, 6});
  EXPECT_THAT(draft_after(text, 4), ElementsAre());
}

TEST(Tokenizer, MayNotMakeATextGrowExponentially) {
  const auto use_with = [](const std::string& part, const std::string& list, const char* stage) {
    std::string json = R"({"added_tokens": [], "model": {"merges": [], "vocab": {"é": 0}}, ")";
    json += part + R"(": {"type": "Sequence", ")" + list + R"(": [)" + stage;
    for (int i = 0; i < 40; ++i) json.append(", ").append(stage);
    const Tokenizer tokenizer(json + "]}}");
    tokenizer.decode(tokenizer.encode("é"));
  };
  const char* doubles = R"({"type": "Replace", "pattern": {"String": "é"}, "content": "éé"})";
  const auto refused = ::testing::ThrowsMessage<Error>(::testing::HasSubstr("the tokenizer makes"));
  EXPECT_THAT([&] { use_with("normalizer", "normalizers", doubles); }, refused);
  EXPECT_THAT([&] { use_with("decoder", "decoders", doubles); }, refused);
  EXPECT_THAT([&] { use_with("pre_tokenizer", "pretokenizers", R"({"type": "ByteLevel"})"); },
              refused);
}

TEST(Tokenizer, MergesByRankAndFromTheLeft) {
  const Tokenizer tokenizer(kTokenizer);
  EXPECT_THAT(tokenizer.encode("aaaaa e\u0301€  <s>a"), ElementsAre(3, 2, 1, 0, 4, 5, 6, 7, 9, 1));
  EXPECT_THAT(tokenizer.encode(""), ElementsAre());
  EXPECT_THROW(tokenizer.encode("a\xE2\x82"), Error);
}

TEST(Tokenizer, NoModelWritesAMarkerForPlainText) {
  for (
      const std::string model :
      {R"({"type": "Unigram", "unk_id": 0, "vocab": [["?", 0], ["<s>", 0], ["<", -1], ["s>", -1]]})",
       R"({"type": "WordPiece", "unk_token": "?", "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 9, "vocab": {"?": 0, "<s>": 1, "<": 2, "##s>": 3}})"}) {
    const TokenizerParts tokenizer(JsonDocument(R"({"normalizer": {"type": "Lowercase"},
      "added_tokens": [{"id": 1, "content": "<s>", "normalized": true}], "model": )" +
                                                model + "}")
                                       .root());
    EXPECT_THAT(tokenizer.encode({"<S>", true}, {1}), ElementsAre(1));
    EXPECT_THAT(tokenizer.encode({"<S>", false}, {1}), ElementsAre(2, 3));
    EXPECT_THAT(tokenizer.encode({"<S>", false}, {}), ElementsAre(1));
  }
}

TEST(Tokenizer, RefusesEachCutOfItsFile) {
  for (size_t size = 0; size < kTokenizer.size(); ++size)
    EXPECT_THROW(Tokenizer(kTokenizer.substr(0, size)), Error) << size;
}

TEST(TextStream, GivesWholeCharacters) {
  const Spellings spellings(JsonDocument(kTokenizer).root());
  TextStream stream(spellings, true);
  std::vector<std::string> pieces;
  for (const Token token : {9, 3, 3, 5, 6, 7, 5, 6, 1, 7, -1, 99, 5})
    pieces.push_back(stream.push(token));
  EXPECT_THAT(pieces,
              ElementsAre("", "aa", " aa", "", "", "€", "", "", "\uFFFDa", "\uFFFD", "", "", ""));
  EXPECT_EQ(stream.finish(), "\uFFFD");
  EXPECT_EQ(TextStream(spellings, false).push(3), " aa");
}

TEST(StopFilter, HoldsBackOnlyWhatMayBecomeAStop) {
  const std::vector<std::string> stops = {"END", "\n\n"};
  StopFilter filter(stops);
  EXPECT_EQ(filter.push("the E", false), "the ");
  EXPECT_EQ(filter.push("NVY\n", false), "ENVY");
  EXPECT_FALSE(filter.has_stopped());
  EXPECT_EQ(filter.push("a EN", false), "\na ");
  EXPECT_EQ(filter.push("D more", false), "");
  EXPECT_TRUE(filter.has_stopped());
  EXPECT_EQ(StopFilter(stops).push("an EN", true), "an EN");
}

TEST(StopFilter, MatchesAHiddenTokenOnlyWhole) {
  StopFilter filter({"s>", "a<s>b"});
  EXPECT_EQ(filter.push("a", false), "");
  filter.add_hidden("<s>");
  EXPECT_EQ(filter.push("", false), "");
  EXPECT_EQ(filter.push("ca", false), "ac");
  filter.add_hidden("<s>");
  EXPECT_FALSE(filter.has_stopped());
  EXPECT_EQ(filter.push("b", false), "");
  EXPECT_TRUE(filter.has_stopped());
}

TEST(Sampler, NeverDrawsWhatIsRuledOut) {
  const std::vector<float> logits = {1, -INFINITY, 3, 3, 2};
  for (const Sampling sampling :
       {Sampling{.temperature = 1e-300}, Sampling{.temperature = 9, .top_k = 1},
        Sampling{.temperature = 1, .top_p = 0.7}}) {
    Sampler sampler(sampling, 0);
    for (int i = 0; i < 100; ++i) EXPECT_EQ(logits[sampler.next(logits)], 3);
  }
  EXPECT_EQ(Sampler({.temperature = 1, .top_p = 0}, 0).next(logits), 2);
  EXPECT_THROW(likeliest(std::vector<float>{1, NAN, 2}), Error);
  EXPECT_THROW(likeliest(std::vector<float>{-INFINITY}), Error);
}

}  // namespace
}  // namespace rushlight::tasks
