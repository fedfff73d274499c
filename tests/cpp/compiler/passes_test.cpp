#include "compiler/passes/passes.h"

#include <gmock/gmock.h>

#include "compiler/passes/verify_graph.h"
#include "compiler/text/text.h"
#include "support.h"

namespace rushlight {
namespace {

using Pass = GraphPtr (*)(const Graph&);

const std::string symbols =
    "symbol n in [1, 64] example 2 stage 0  symbol u in [-99, 99] example 2 stage 1\n";

void expect_rewrite(Pass pass, const std::string& before, const std::string& after) {
  const GraphPtr result = remove_dead_nodes(*pass(*parse_graph(symbols + before)));
  verify(*result);
  EXPECT_EQ(print(*result), print(*parse_graph(symbols + after)));
}

void expect_unchanged(Pass pass, const std::string& graph) { expect_rewrite(pass, graph, graph); }

TEST(DeadNodes, GoButChecksStay) {
  expect_rewrite(remove_dead_nodes, R"(graph(%x: float32[n]) {
    %y = reshape(%x) {shape = [4]}
    return %x })",
                 R"(graph(%x: float32[n]) {
    check() {holds = equal(n, 4), message = "reshape: expected the element count to be {}, found {}",
             values = [4, n], blames_input = 0}
    return %x })");
}

TEST(CommonNodes, AreComputedOnce) {
  expect_rewrite(merge_common_nodes, R"(graph(%x: float32[n]) {
    %a = map(%x) {expression = <add($0, float32(0))>}
    %b = map(%x) {expression = <add($0, float32(0))>}
    %c = map(%x) {expression = <add($0, float32(-0))>}
    return %a, %b, %c })",
                 R"(graph(%x: float32[n]) {
    %a = map(%x) {expression = <add($0, float32(0))>}
    %c = map(%x) {expression = <add($0, float32(-0))>}
    return %a, %a, %c })");
}

TEST(Folding, EvaluatesViewsAndKernels) {
  expect_rewrite(fold_constants, R"(graph() {
    %a = iota() {length = 4}
    %b = reshape(%a) {shape = [2, 2]}
    %c = permute(%b) {order = [1, 0]}
    %d = map(%c) {expression = <add($0, int64(10))>}
    return %d })",
                 "graph() { %d = constant() {value = int64[2, 2](10, 12, 11, 13)} return %d }");
}

TEST(Folding, ASizeReadFromAConstantBecomesALiteral) {
  expect_rewrite(fold_constants, R"(graph(%x: float32[8]) {
    %k = constant() {value = int64[](3)}
    item(%k) {symbol = u}
    %y = slice(%x) {dim = 0, start = 0, length = u, step = 1}
    return %y })",
                 R"(graph(%x: float32[8]) {
    %y = slice(%x) {dim = 0, start = 0, length = 3, step = 1}
    return %y })");
}

TEST(Folding, KeepsABroadcastResultBroadcast) {
  expect_rewrite(fold_constants, R"(graph() {
    %a = constant() {value = float32[1, 1](2)}
    %b = expand(%a) {shape = [9000, 9000]}
    %c = map(%b) {expression = <mul($0, $0)>}
    return %c })",
                 "graph() { %c = constant() {value = float32[9000, 9000](4)} return %c }");
}

TEST(Folding, LeavesWhatWouldGrowTheFile) {
  expect_unchanged(fold_constants, "graph() { %a = iota() {length = 100000} return %a }");
  expect_unchanged(fold_constants, R"(graph() {
    %q = constant() {value = int8[2](1, 2)}
    %w = map(%q) {expression = <cast($0, float32)>}
    return %w })");
}

TEST(Simplify, AProductWithAConstantIsALinearLayer) {
  expect_rewrite([](const Graph& graph) { return fold_constants(*simplify(graph)); },
                 R"(graph(%x: float32[n, 2]) {
    %w = constant() {value = float32[2, 2](1, 2, 3, 4)}
    %y = matmul(%x, %w)
    return %y })",
                 R"(graph(%x: float32[n, 2]) {
    %w = constant() {value = float32[2, 2](1, 3, 2, 4)}
    %b = constant() {value = float32[2](0)}
    %y = linear(%x, %w, %b)
    return %y })");
}

const std::string layer = R"(graph(%x: float32[n, 2]) {
    %w = constant() {value = float32[2, 2](1, 2, 3, 4)}
    %b = constant() {value = float32[2](5, 6)}
    %y = linear(%x, %w, %b))";

TEST(ChannelAffine, FoldsIntoWeightAndBias) {
  expect_rewrite(fold_channel_affine, layer + R"(
    %s = constant() {value = float32[1, 2](2, 10)}
    %t = expand(%s) {shape = [n, 2]}
    %u = map(%t, %y) {expression = <mul($0, $1)>}
    %v = map(%u) {expression = <sub($0, float32(1))>}
    return %v })",
                 R"(graph(%x: float32[n, 2]) {
    %w = constant() {value = float32[2, 2](2, 4, 30, 40)}
    %b = constant() {value = float32[2](9, 59)}
    %y = linear(%x, %w, %b)
    return %y })");
}

TEST(ChannelAffine, LeavesWhatIsNotAffineOrNotPrivate) {
  expect_unchanged(fold_channel_affine,
                   layer + "%v = map(%y) {expression = <div(float32(2), $0)>} return %v }");
  expect_unchanged(fold_channel_affine,
                   layer + "%v = map(%y) {expression = <mul($0, float32(inf))>} return %v }");
  expect_unchanged(fold_channel_affine,
                   layer + "%v = map(%y) {expression = <mul($0, float32(2))>} return %v, %y }");
  expect_unchanged(fold_channel_affine,
                   layer + "%v = map(%y) {expression = <mul($0, float32(2))>} return %v, %w }");
}

TEST(Fusion, JoinsMapsThatHaveOneReader) {
  expect_rewrite(fuse_maps, R"(graph(%x: float32[n]) {
    %a = map(%x) {expression = <exp($0)>}
    %b = map(%a, %x) {expression = <add($0, $1)>}
    %c = map(%b) {expression = <relu($0)>}
    return %c, %a })",
                 R"(graph(%x: float32[n]) {
    %a = map(%x) {expression = <exp($0)>}
    %c = map(%a, %x) {expression = <relu(add($0, $1))>}
    return %c, %a })");
}

TEST(Fusion, AResidualAddBecomesAnEpilogue) {
  expect_rewrite(fuse_epilogues,
                 layer + "%z = map(%x, %y) {expression = <relu(sub($0, $1))>} return %z }",
                 R"(graph(%x: float32[n, 2]) {
    %w = constant() {value = float32[2, 2](1, 2, 3, 4)}
    %b = constant() {value = float32[2](5, 6)}
    %y = linear(%x, %w, %b, %x) {expression = <t = $0; relu(sub($1, t))>}
    return %y })");
}

TEST(Fusion, AMapMovesAheadOfAPermute) {
  expect_rewrite(hoist_maps, layer + R"(
    %p = permute(%y) {order = [1, 0]}
    %z = map(%p) {expression = <relu($0)>}
    return %z })",
                 layer + R"(
    %z = map(%y) {expression = <relu($0)>}
    %p = permute(%z) {order = [1, 0]}
    return %p })");
}

TEST(Matching, FindsActivations) {
  expect_rewrite(match_composites, R"(graph(%x: float32[n]) {
    %s = map(%x) {expression = <sigmoid($0)>}
    %silu = map(%s, %x) {expression = <mul($0, $1)>}
    %a = map(%x) {expression = <add($0, float32(3))>}
    %b = map(%a) {expression = <maximum($0, float32(0))>}
    %c = map(%b) {expression = <minimum($0, float32(6))>}
    %d = map(%x, %c) {expression = <mul($0, $1)>}
    %hardswish = map(%d) {expression = <div($0, float32(6))>}
    return %silu, %hardswish })",
                 R"(graph(%x: float32[n]) {
    %silu = map(%x) {expression = <silu($0)>}
    %hardswish = map(%x) {expression = <hardswish($0)>}
    return %silu, %hardswish })");
}

TEST(Matching, LeavesLookalikes) {
  expect_unchanged(match_composites, R"(graph(%x: float32[3, 4], %y: float32[3, 4]) {
    %s = map(%y) {expression = <sigmoid($0)>}
    %gated = map(%s, %x) {expression = <mul($0, $1)>}
    %square = map(%x) {expression = <mul($0, $0)>}
    %mean = reduce(%square) {combiner = mean, dims = [0]}
    %sum = map(%mean) {expression = <add($0, float32(0.1))>}
    %root = map(%sum) {expression = <rsqrt($0)>}
    %wide = expand(%root) {shape = [3, 4]}
    %by_column = map(%x, %wide) {expression = <mul($0, $1)>}
    return %gated, %by_column })");
}

}  // namespace
}  // namespace rushlight
