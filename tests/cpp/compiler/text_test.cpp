#include "compiler/text/text.h"

#include <gmock/gmock.h>

#include "compiler/ops/views.h"
#include "compiler/passes/verify_graph.h"
#include "support.h"

namespace rushlight {
namespace {

using ::testing::HasSubstr;
using testing::thrown_by;

std::string parse_error(const std::string& text) {
  return thrown_by([&] { parse_graph(text); });
}

TEST(Text, PrintsWhatItParsed) {
  const std::string text = R"ir(symbol s0 in [1, 64] example 2 stage 0
symbol u1 in [0, 1] example 1 stage 1
graph(%0: float32[s0, 2], %1: bool[]) {
  %2: float32[2] = constant() {value = float32[2](0.1, -inf)}
  %3: float32[s0, 1] = reduce(%0) {combiner = max, dims = [1]} at("a \"b\"", "Pool", "net.py:7")
  item(%1) {symbol = u1}
  check() {holds = -less(3, floordiv(s0 + 1, 2)) + 1, message = "too long: {}", values = [s0], blames_input = 1}
  %4: float32[s0, 1] = if(%3) {condition = u1} graph(%0: float32[s0, 1]) {
    %1: float32[s0, 1] = map(%0) {expression = <t3 = add($0, cast(#0, float32)); mul(t3, t3)>, sizes = [2*s0]}
    return %1
  } graph(%0: float32[s0, 1]) {
    return %0
  }
  return %4, %2
}
)ir";
  const GraphPtr graph = parse_graph(text);
  verify(*graph);
  EXPECT_EQ(print(*graph), text);
}

TEST(Text, ErrorsGiveTheLine) {
  EXPECT_EQ(parse_error("graph() {\n  %1 = frob()"), "line 2: expected an op, found 'frob'");
  EXPECT_EQ(parse_error("graph() {\n\n  return %7 }"), "line 3: '7' is not defined");
  EXPECT_EQ(parse_error("graph(%0: int64[2]"), "line 1: expected ')', found the end");
  EXPECT_EQ(parse_error("graph() { %0: int64[3] = iota() {length = 4} return }"),
            "line 1: expected %0 to be int64[4], found int64[3]");
  EXPECT_THAT(parse_error("graph(%0: int64[" + std::string(10'000, '-') + "1]) { return }"),
              HasSubstr("nesting"));
}

TEST(TypeRules, NameTheOpAndTheOperands) {
  EXPECT_THAT(
      parse_error("graph(%a: float32[2, 3], %b: float32[4, 5]) { %c = matmul(%a, %b) return }"),
      HasSubstr("matmul: expected dimension 0 of the second operand to be 3, found 4"));
  EXPECT_THAT(parse_error("graph(%a: int64[2]) { %b = map(%a) {expression = <exp($0)>} return }"),
              HasSubstr("expected dtypes for which exp is defined, found (int64[2])"));
}

TEST(TypeRules, LeaveWhatTheyCannotProveToRunTime) {
  EXPECT_THAT(print(*parse_graph(R"(
    symbol n in [1, 9] example 2 stage 0
    graph(%a: float32[n]) { %b = reshape(%a) {shape = [4]} return %b })")),
              HasSubstr("check() {holds = equal(n, 4)"));
}

TEST(Verifier, FindsASymbolThatNothingBinds) {
  const GraphPtr graph = parse_graph(
      "symbol n in [1, 9] example 2 stage 0 graph() { %0 = iota() {length = n} return %0 }");
  EXPECT_EQ(thrown_by([&] { verify(*graph); }), "invalid graph at iota: n is not bound");
}

TEST(Verifier, FindsAValueFromAnotherGraph) {
  Graph first;
  Graph second;
  second.set_outputs({first.add_input({})});
  EXPECT_THAT(thrown_by([&] { verify(second); }), HasSubstr("a value is not defined"));
}

}  // namespace
}  // namespace rushlight
