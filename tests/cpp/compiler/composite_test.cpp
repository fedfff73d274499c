// A composite is defined by its decomposition: its kernel must agree with that, and the passes
// must find it again there.
#include <gmock/gmock.h>

#include "compiler/passes/passes.h"
#include "compiler/text/text.h"
#include "support.h"

namespace rushlight {
namespace {

using testing::Floats;
using testing::Runner;

// `rebuilt` is what the whole pipeline makes of the decomposition.
void expect_definition(const std::string& text, const std::string& rebuilt = "") {
  const GraphPtr whole = parse_graph(text);
  const GraphPtr parts = decompose(*whole, [](const Node&) { return true; });
  ASSERT_NE(print(*parts), print(*whole));
  std::vector<Floats> data;
  for (const Value input : whole->inputs())
    data.push_back(Floats::random(values_of(input.shape()), data.size()));
  const std::vector<TensorView> inputs(data.begin(), data.end());

  const auto expected =
      Runner(testing::build(testing::module_of(parts), "reference", false)).run(inputs)[0];
  const auto is_expected = ::testing::Pointwise(::testing::NanSensitiveDoubleNear(1e-5), expected);
  EXPECT_THAT(Runner(text, "reference").run(inputs)[0], is_expected);
  EXPECT_THAT(Runner(text, "cpu").run(inputs)[0], is_expected);
  Runner optimised(testing::build(testing::module_of(parts)));
  EXPECT_THAT(optimised.run(inputs)[0], is_expected);
  if (rebuilt.empty()) return;
  EXPECT_EQ(optimised.kernels(), rebuilt);
}

TEST(Composite, Softmax) {
  expect_definition("graph(%x: float32[3, 5]) { %y = softmax(%x) {log = 0} return %y }");
  expect_definition("graph(%x: float32[3, 5]) { %y = softmax(%x) {log = 1} return %y }");
}

TEST(Composite, Norms) {
  const std::string start = R"(graph(%x: float32[2, 4, 3]) {
    %w = constant() {value = float32[3](0.5, -2, 3)}
    %b = constant() {value = float32[3](1, 2, -1)})";
  expect_definition(start + "%y = layer_norm(%x, %w, %b) {epsilon = 0.125} return %y }",
                    "layer_norm");
  expect_definition(start + "%y = rms_norm(%x, %w) {epsilon = 0.125} return %y }", "rms_norm");
}

TEST(Composite, Linear) {
  expect_definition(R"(graph(%x: float32[2, 4, 3], %r: float32[2, 4, 2]) {
    %w = constant() {value = float32[2, 3](1, -2, 3, 0.5, 0.25, -1)}
    %b = constant() {value = float32[2](1, -1)}
    %y = linear(%x, %w, %b, %r) {expression = <relu(add($0, $1))>}
    return %y })",
                    "linear+add+relu");
}

std::string masked_attention(const std::string& attributes) {
  return R"(graph(%q: float32[2, 4, 3, 8], %k: float32[2, 2, 5, 8], %v: float32[2, 2, 5, 6]) {
    %rows = constant() {value = float32[1, 1, 3, 1](0, -inf, 1)}
    %mask = expand(%rows) {shape = [2, 4, 3, 5]}
    %y = attention(%q, %k, %v, %mask) {scale = 0.25, may_round = 0, )" +
         attributes + "} return %y }";
}

TEST(Composite, Attention) {
  expect_definition(
      masked_attention("causal = 0, causal_offset = 0, valid_length = 5, masked_row = nan"),
      "attention");
  expect_definition(
      masked_attention("causal = 0, causal_offset = 0, valid_length = 4, masked_row = 0"));
  expect_definition(
      masked_attention("causal = 1, causal_offset = 1, valid_length = 5, masked_row = 0"));
}

}  // namespace
}  // namespace rushlight
