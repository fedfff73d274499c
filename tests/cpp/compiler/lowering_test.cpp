// Which copies lowering avoids, and which it must keep.
#include <gmock/gmock.h>

#include "support.h"

namespace rushlight {
namespace {

using testing::Floats;
using testing::Runner;
using testing::state;
using Outputs = std::vector<std::vector<double>>;

Runner with_states(const std::string& text, std::vector<State> states) {
  return Runner(testing::build(testing::module_of(parse_graph(text), std::move(states))));
}

TEST(Lowering, ChannelsLastSpreadsFromOneConvolutionToTheNext) {
  const std::string window =
      "{strides = [1, 1], dilations = [1, 1], pads_before = [0, 0], pads_after = [0, 0], groups = "
      "1}";
  Runner model(R"(graph(%x: float32[1, 3, 4, 4]) {
    %w1 = constant() {value = float32[8, 3, 1, 1](1)}
    %w2 = constant() {value = float32[8, 16, 1, 1](1)}
    %b = constant() {value = float32[8](0)}
    %y = conv(%x, %w1, %b) )" +
               window + R"(
    %z = map(%y) {expression = <neg($0)>}
    %both = concat(%y, %z) {dim = 1}
    %u = conv(%both, %w2, %b) )" +
               window + R"(
    %mean = reduce(%u) {combiner = mean, dims = [2, 3]}
    return %mean })");
  EXPECT_EQ(model.kernels(), "stem_conv2d neg conv2d reduce");
  EXPECT_THAT(model.run({Floats::random({1, 3, 4, 4})})[0],
              ::testing::Each(::testing::DoubleNear(0, 1e-5)));
}

TEST(Lowering, AttentionReadsAndWritesMergedHeadsInPlace) {
  EXPECT_EQ(Runner(R"(graph(%x: float32[1, 5, 16]) {
    %split = reshape(%x) {shape = [1, 5, 2, 8]}
    %heads = permute(%split) {order = [0, 2, 1, 3]}
    %y = attention(%heads, %heads, %heads) {causal = 0, causal_offset = 0, valid_length = 5, scale = 1, masked_row = 0, may_round = 0}
    %back = permute(%y) {order = [0, 2, 1, 3]}
    %merged = reshape(%back) {shape = [1, 5, 16]}
    return %merged })")
                .kernels(),
            "attention");
}

TEST(Lowering, ACacheIsUpdatedInPlace) {
  Runner model = with_states(R"(graph(%x: float32[1], %cache: float32[3]) {
    %next = update_slice(%cache, %x) {dim = 0, start = 1, step = 1}
    %sum = reduce(%next) {combiner = sum, dims = [0]}
    return %sum, %next })",
                             {state("float32[3](1, 2, 4)")});
  EXPECT_EQ(model.kernels(), "copy reduce");
  EXPECT_EQ(model.run({Floats{{1}, {10}}}), Outputs{{15}});
}

TEST(Lowering, AnOldValueThatIsStillReadIsNotOverwritten) {
  Runner model = with_states(R"(graph(%x: float32[1], %cache: float32[3]) {
    %old = slice(%cache) {dim = 0, start = 1, length = 2, step = 1}
    %next = update_slice(%cache, %x) {dim = 0, start = 1, step = 1}
    return %old, %next })",
                             {state("float32[3](1, 2, 4)")});
  EXPECT_EQ(model.run({Floats{{1}, {10}}}), (Outputs{{2, 4}}));
  EXPECT_EQ(model.run({Floats{{1}, {20}}}), (Outputs{{10, 4}}));
  model->reset();
  EXPECT_EQ(model.run({Floats{{1}, {30}}}), (Outputs{{2, 4}}));
}

TEST(Lowering, StatesMaySwapAndShift) {
  Runner model = with_states(R"(graph(%a: int64[3], %b: int64[3]) {
    %head = slice(%a) {dim = 0, start = 0, length = 2, step = 1}
    %shifted = update_slice(%a, %head) {dim = 0, start = 1, step = 1}
    return %b, %b, %shifted })",
                             {state("int64[3](1, 2, 3)"), state("int64[3](0)")});
  EXPECT_EQ(model.run({}), (Outputs{{0, 0, 0}}));
  EXPECT_EQ(model.run({}), (Outputs{{1, 1, 2}}));
}

TEST(Lowering, ALoopKeepsWhatItsBodyReadsAgain) {
  const std::string operands = "graph(%total: float32[2], %step: float32[2])";
  Runner model(R"(graph(%x: float32[2]) {
    %step = map(%x) {expression = <abs($0)>}
    %y = while(%x, %step) )" +
               operands + R"( {
      %top = reduce(%total) {combiner = max, dims = [0]}
      %one = reshape(%top) {shape = []}
      %go = map(%one) {expression = <lt($0, float32(9))>}
      return %go
    } )" + operands +
               R"( {
      %sum = map(%total, %step) {expression = <add($0, $1)>}
      %back = slice(%sum) {dim = 0, start = 1, length = 2, step = -1}
      %next = scan(%back) {combiner = max, dim = 0}
      return %next
    }
    return %y })");
  // (1, -2) -> (0, 2) -> (4, 4) -> (6, 6) -> (8, 8) -> (10, 10)
  EXPECT_EQ(model.run({Floats{{2}, {1, -2}}}), (Outputs{{10, 10}}));
  EXPECT_EQ(model.run({Floats{{2}, {9, 3}}}), (Outputs{{9, 3}}));
}

TEST(Lowering, ATiedTableIsStoredOnce) {
  Runner model(R"(graph(%ids: int64[2]) {
    %all = iota() {length = 128}
    %rows = reshape(%all) {shape = [32, 4]}
    %table = map(%rows) {expression = <cast($0, float32)>}
    %bias = constant() {value = float32[32](0)}
    %embedded = take(%table, %ids) {dim = 0, wraps = 0}
    %logits = linear(%embedded, %table, %bias)
    return %embedded, %logits })");
  EXPECT_EQ(model->program().weight_bytes(), (128 + 32) * 4);
  const int64_t ids[] = {17, 0};
  EXPECT_THAT(model.run({TensorView::dense(ids, DType::kI64, {2})})[0],
              ::testing::ElementsAre(68, 69, 70, 71, 0, 1, 2, 3));
}

}  // namespace
}  // namespace rushlight
