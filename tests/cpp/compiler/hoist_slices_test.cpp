#include <fmt/format.h>
#include <gmock/gmock.h>

#include "compiler/ops/attention.h"
#include "compiler/ops/matrix.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/verify_graph.h"
#include "compiler/text/text.h"
#include "support.h"

namespace rushlight {
namespace {

using ::testing::ElementsAre;

// A transformer's layer on 7 tokens, which makes %y.
GraphPtr layer_then(const std::string& end, const std::string& mask = "", int causal = 1) {
  return parse_graph(
      R"(graph(%x: float32[1, 7, 8], %w: float32[8, 8], %b: float32[8], %m: float32[1, 2, 7, 7]) {
    %p = linear(%x, %w, %b)
    %r = reshape(%p) {shape = [1, 7, 2, 4]}
    %h = permute(%r) {order = [0, 2, 1, 3]}
    %a = attention(%h, %h, %h)" +
      mask + ") {causal = " + std::to_string(causal) +
      R"(, causal_offset = 0, valid_length = 7, scale = 0.1, masked_row = 0, may_round = 0}
    %t = permute(%a) {order = [0, 2, 1, 3]}
    %f = reshape(%t) {shape = [1, 7, 8]}
    %s = map(%f, %x) {expression = <add($0, $1)>}
    %n = rms_norm(%s, %b) {epsilon = 0.125}
    %o = linear(%n, %w, %b)
    %y = map(%o, %s) {expression = <add($0, $1)>})" +
      end + "}");
}

std::string slice_of_y(const std::string& name, int dim, int start, int length, int step = 1) {
  return fmt::format(" %{} = slice(%y) {{dim = {}, start = {}, length = {}, step = {}}} ", name,
                     dim, start, length, step);
}

// How many tokens each layer and attention then computes. The results must stay the same.
std::vector<int64_t> tokens_after_hoisting(const GraphPtr& graph) {
  const GraphPtr hoisted = remove_dead_nodes(*hoist_slices(*graph));
  verify(*hoisted);
  std::vector<testing::Floats> data;
  for (const Value input : graph->inputs())
    data.push_back(testing::Floats::random(values_of(input.shape()), data.size()));
  const auto results_of = [&](const GraphPtr& each) {
    return testing::Runner(testing::build(testing::module_of(each), "reference", false))
        .run({data.begin(), data.end()});
  };
  EXPECT_EQ(results_of(hoisted), results_of(graph));
  std::vector<int64_t> tokens;
  for (const Node& node : hoisted->nodes()) {
    if (node.is(kLinear) || node.is(kAttention)) tokens.push_back(node.outputs[0].size(-2).value());
  }
  return tokens;
}

TEST(HoistSlices, ComputesOnlyTheTokensThatAreKept) {
  for (const int start : {0, 3, 5}) {
    const std::string end = slice_of_y("z", 1, start, 2) + "return %z";
    EXPECT_THAT(tokens_after_hoisting(layer_then(end)), ElementsAre(7, 2, 2));
    EXPECT_THAT(tokens_after_hoisting(layer_then(end, ", %m", 0)), ElementsAre(7, 2, 2));
  }
}

TEST(HoistSlices, StopsAtWhatIsReadElsewhere) {
  const std::string last = slice_of_y("z", 1, 6, 1);
  EXPECT_THAT(tokens_after_hoisting(layer_then(last + "return %z, %s")), ElementsAre(7, 7, 1));
  EXPECT_THAT(tokens_after_hoisting(layer_then(last + "return %z, %y")), ElementsAre(7, 7, 7));
  EXPECT_THAT(tokens_after_hoisting(layer_then(last + slice_of_y("u", 1, 0, 1) + "return %z, %u")),
              ElementsAre(7, 7, 7));
}

TEST(HoistSlices, LeavesChannelsAndSteps) {
  for (const std::string& cut : {slice_of_y("z", 2, 1, 3), slice_of_y("z", 1, 1, 3, 2)})
    EXPECT_THAT(tokens_after_hoisting(layer_then(cut + "return %z")), ElementsAre(7, 7, 7));
}

}  // namespace
}  // namespace rushlight
