// The small languages inside an archive: JSON, formulas, pickles and stack traces.
#include <cmath>

#include <gmock/gmock.h>

#include "compiler/import/pt2/formula.h"
#include "compiler/import/pt2/pickle.h"
#include "compiler/import/pt2/source.h"
#include "pt2/support.h"
#include "support/json_value.h"

namespace rushlight::pt2 {
namespace {

using namespace std::string_view_literals;
using testing::HasSubstr;

std::string repeat(std::string_view text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

TEST(JsonValue, KeepsNumbersExact) {
  const char* text =
      R"([9223372036854775807, -9223372036854775808, 2.0, -0.0, 1e+300, NaN, -Infinity, )"
      R"({"a\u000a\"": Infinity, "b": [null, true]}])";
  const JsonDocument document(text);
  EXPECT_EQ(document.root().at(0).integer(), INT64_MAX);
  EXPECT_TRUE(std::isnan(document.root().at(5).real()));
  EXPECT_EQ(document.root().dump(), text);
  EXPECT_EQ(JsonDocument(R"("-Infinity")").root().real(), -INFINITY);
}

TEST(JsonValue, ErrorsSayWhere) {
  const JsonDocument document(R"({"a": [[0], {"b": "x"}]})");
  EXPECT_EQ(error_of([&] { document.root()["a"].at(1)["b"].integer(); }),
            "at $.a[1].b: expected an integer, found a string");
  EXPECT_THAT(error_of([] { JsonDocument("[1, nope]").root(); }), HasSubstr("near byte 4"));
}

TEST(JsonValue, RejectsMalformedText) {
  for (const std::string& text : std::vector<std::string>{
           "", "{", "[1,]", "[1 2]", "1, 2", "1] [2", R"({"a" 1})", R"({"a": })", "[}", "\"",
           "[[1]", R"({"a": {"b": 1)", "\"\xff\"", repeat("[", 100000) + repeat("]", 100000)}) {
    EXPECT_THAT(error_of([&] { JsonDocument(text).root(); }), HasSubstr("malformed JSON"))
        << text.substr(0, 20);
  }
}

TEST(Formula, ReadsBothOfSympysSyntaxes) {
  const std::pair<const char*, const char*> cases[] = {
      {"FloorDiv(Symbol('s9', positive=True, integer=True), Integer(-2))", "(// s9 -2)"},
      {"Add(Mul(Integer(2), s0, s1), Pow(s0, Integer(2)))", "(+ (* 2 s0 s1) (** s0 2))"},
      {"PythonMod(Max(s0, Integer(1)), Min(s1, s2))", "(% (max s0 1) (min s1 s2))"},
      {"CeilDiv(s0, Integer(2))", "(* -1 (// (* -1 s0) 2))"},
      {"ModularIndexing(s0, Integer(2), Integer(3))", "(% (// s0 2) 3)"},
      {"And(LessThan(s0, s1), GreaterThan(s0, s2), StrictGreaterThan(s0, s3))",
       "(and (<= s0 s1) (<= s2 s0) (< s3 s0))"},
      {"TruncToInt(Mul(Float('1.5', precision=53), ToFloat(s0)))", "(// (* 3 s0) 2)"},
      {"FloorToInt(IntTrueDiv(u0, s1))", "(// u0 s1)"},
      {"TruncToInt(IntTrueDiv(u0, s1))", "(+ (max (// u0 s1) 0) (min (* -1 (// (* -1 u0) s1)) 0))"},
      {"2*s97 + 1", "(+ (* 2 s97) 1)"},
      {"s0 - s1 - 1", "(+ (+ s0 (* -1 s1)) -1)"},
      {"s0 * s1 // 2 * s2", "(* (// (* s0 s1) 2) s2)"},
      {"-s0 ** 2 % 4", "(% (* -1 (** s0 2)) 4)"},
      {"not s0 != 1 or True and s1 < 2", "(or (not (not (== s0 1))) (and 1 (< s1 2)))"},
      // These have no exact integer form.
      {"TruncToInt(Mul(Float('0.7', precision=53), ToFloat(s0)))", "(// (* 0.700000 s0) 1)"},
      {"Add(s0, Pow(s1, Integer(-1)), int_oo, Integer(9223372036854775808))",
       "(+ s0 ? ? 9223372036854775808.000000)"},
      {"s0 if s1 > 2 else s2", "?"},
  };
  for (const auto& [text, expected] : cases) EXPECT_EQ(show(parse_sympy(text)), expected) << text;
}

TEST(Formula, RejectsMalformedTextAndDeepNesting) {
  for (const std::string& text : std::vector<std::string>{
           "", "Add(s0", "s0 +", "Symbol('s0", "'\\", "s0 s1", "s0.", "@", repeat("(", 100000),
           repeat("-", 100000), "s0" + repeat("//2", 100000), "s0" + repeat("[0]", 100000)}) {
    EXPECT_THAT(error_of([&] { parse_sympy(text); }), HasSubstr("at column")) << text.substr(0, 20);
  }
  EXPECT_EQ(parse_sympy("s0" + repeat(" + s0", 5000)).operands.size(), 5001);
}

TEST(Formula, RejectsWhatWouldTakeTooMuchMemory) {
  EXPECT_THAT(error_of([] { parse_sympy("1" + repeat("+1", 100000)); }), HasSubstr("too long"));
  EXPECT_THAT(error_of([] { parse_sympy(repeat("TruncToInt(", 40) + "u0" + repeat(")", 40)); }),
              HasSubstr("at most 100000 terms"));
}

TEST(Pickle, ReadsNumbersAndStrings) {
  // pickle.dumps((-2, 300, -2**40, 1.5, "é", None, True), protocol=2)
  const Pickle pickle(
      "\x80\x02(J\xfe\xff\xff\xffM,\x01\x8a\x06\0\0\0\0\0\xffG?\xf8\0\0\0\0\0\0"
      "X\x02\0\0\0\xc3\xa9q\0N\x88tq\x01."sv);
  const PickleValue& root = pickle.root();
  EXPECT_EQ(root.item(0).as_integer(), -2);
  EXPECT_EQ(root.item(1).as_integer(), 300);
  EXPECT_EQ(root.item(2).as_integer(), -(int64_t{1} << 40));
  EXPECT_EQ(root.item(3).real, 1.5);
  EXPECT_EQ(root.item(4).text, "é");
  EXPECT_EQ(root.item(5).kind, PickleValue::Kind::kNone);
  EXPECT_EQ(root.item(6).kind, PickleValue::Kind::kBoolean);
}

TEST(Pickle, RecordsCallsAndAllowsCyclesAndDepth) {
  const Pickle call("cmath\nsqrt\nK\x04\x85R.");
  EXPECT_EQ(call.root().text, "math.sqrt");
  EXPECT_EQ(call.root().item(0).as_integer(), 4);

  const Pickle cycle("]q\1h\1a.");
  EXPECT_EQ(&cycle.root().item(0), &cycle.root());

  const std::string deep = "N" + repeat("\x85", 100000) + ".";
  EXPECT_EQ(Pickle(deep).root().items.size(), 1);
}

TEST(Pickle, RejectsMalformedBytes) {
  for (const std::string_view bytes :
       {"", ".", "N", "t.", "N(\x85.", "h\7.", "X\xff\xff\xff\xff.", "cmath", "}(Nu.", "\xff"}) {
    EXPECT_THAT(error_of([&] { Pickle(bytes).root(); }), HasSubstr("malformed pickle at byte"));
  }
}

TEST(Source, NamesTheInnermostModuleAndTheModelsOwnLine) {
  const std::string internal =
      "  File \"/env/torch/nn/modules/conv.py\", line 5, in forward\n    return F.conv2d(";
  const std::string own =
      "File \"/env/top.py\", line 1, in forward\n    a(x)\n"
      "  File \"/envs/torch/lib/torchvision/resnet.py\", line 92, in forward\n    b(x)\n";
  EXPECT_EQ(read_source("L__self__,,m.Net;L__self__a.0,a.0,nn.Conv2d", own + internal),
            (SourceLocation{"a.0", "m.Net nn.Conv2d", "resnet.py:92"}));
  EXPECT_EQ(read_source("L__self__,,m.Net", internal), (SourceLocation{"", "m.Net", "conv.py:5"}));
  EXPECT_EQ(read_source("", R"(File "C:\me\net.py", line 3, in f)"
                            "\n"
                            R"(File "C:\env\torch\_ops.py", line 4, in g)")
                .line,
            "net.py:3");
  EXPECT_EQ(read_source("junk", "File \""), SourceLocation());
}

}  // namespace
}  // namespace rushlight::pt2
