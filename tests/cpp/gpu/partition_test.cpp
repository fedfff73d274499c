// Which steps go to the GPU, and in how many runs.
#include <gmock/gmock.h>

#include "gpu/support.h"

namespace rushlight::testing {
namespace {

int partitions_of(Runner& model) { return model->program().method(0).partition_count(); }

// "g" for each step on the GPU, and "c" for each that is not.
std::string sides_of(Runner& model) {
  const MethodInfo method = model->program().method(0);
  std::string sides;
  for (int i = 0; i < method.step_count(); ++i)
    sides += method.step(i).backend == tested_gpu().kernels.name ? 'g' : 'c';
  return sides;
}

TEST(Partition, IndependentBranchesShareTheirTrips) {
  Runner model(for_gpu(R"(graph(%x: float32[3]) {
    %a = map(%x) {expression = <neg($0)>}
    %a_order = sort(%a) {dim = 0, descending = 0, count = 3}
    %a_sorted = gather(%a, %a_order) {dim = 0}
    %b = map(%x) {expression = <abs($0)>}
    %b_order = sort(%b) {dim = 0, descending = 0, count = 3}
    %b_sorted = gather(%b, %b_order) {dim = 0}
    return %a_sorted, %b_sorted })"));
  EXPECT_EQ(sides_of(model), "ggccgg");
  EXPECT_EQ(partitions_of(model), 2);
  EXPECT_EQ(model.run({Floats{{3}, {2, -3, 1}}}), (Outputs{{-2, -1, 3}, {1, 2, 3}}));
  EXPECT_EQ(model->device_counters().uploaded_bytes, 16 + 2 * 32) << "x once, and the two orders";
}

TEST(Partition, AnIslandThatSavesLessThanItCostsStaysBehind) {
  Runner model(for_gpu(R"(graph(%x: float32[256, 256]) {
    %y = matmul(%x, %x)
    %order = sort(%y) {dim = 1, descending = 0, count = 256}
    %next = map(%order) {expression = <neg($0)>}
    return %next })",
                       {}, {}));
  EXPECT_EQ(sides_of(model), "gcc");
  const MethodInfo method = model->program().method(0);
  EXPECT_EQ(method.step(0).reason, "");
  EXPECT_EQ(method.step(1).reason, "the GPU has no kernel for sort");
  EXPECT_THAT(std::string(method.step(2).reason), ::testing::StartsWith("too little work"));
}

TEST(Partition, ASmallExampleOfASizeThatVariesDoesNotKeepWorkBehind) {
  Runner model(for_gpu(R"(symbol n in [1, 1000] example 2 stage 0
    graph(%x: float32[n, 512]) {
      %w = constant() {value = float32[512, 512](1)}
      %y = matmul(%x, %w)
      return %y })",
                       {}, {}));
  EXPECT_EQ(sides_of(model), "g");
}

TEST(Partition, SmallWorkFollowsALargeStateToTheGpu) {
  Runner model(for_gpu(R"(graph(%x: float32[8, 1024], %bank: float32[1024, 1024]) {
    %scores = matmul(%x, %bank)
    %best = sort(%scores) {dim = 1, descending = 1, count = 1}
    %at = reshape(%best) {shape = [8]}
    %rows = take(%bank, %at) {dim = 0, wraps = 0}
    return %rows, %bank })",
                       {state("float32[1024, 1024](1)")}, {}));
  EXPECT_THAT(model.run({Floats::random({8, 1024})})[0], ::testing::Each(1));
  EXPECT_EQ(model->device_counters().downloaded_bytes, 2 * 8 * 1024 * 4) << "scores and rows";
}

TEST(Partition, AStateOnTheCpuWaitsForWhatMayFailOnTheGpu) {
  Runner model(for_gpu(R"(graph(%at: int64[256], %calls: int64[1]) {
    %table = constant() {value = float32[256, 256](1)}
    %rows = take(%table, %at) {dim = 0, wraps = 0}
    %y = matmul(%rows, %rows)
    %next = map(%calls) {expression = <add($0, $0)>}
    return %y, %next, %next })",
                       {state("int64[1](1)")}, {}));
  std::vector<int64_t> at(256, 999);
  const std::vector inputs = {TensorView::dense(at.data(), DType::kI64, {256})};
  EXPECT_THAT(model.failure(inputs), ::testing::HasSubstr("out of bounds"));
  std::ranges::fill(at, 0);
  EXPECT_EQ(model.run(inputs)[1], std::vector<double>{2});
  EXPECT_EQ(sides_of(model).substr(0, 3), "ggc");
}

TEST(Partition, ASizeReadFromTheGpuEndsOne) {
  Runner model(for_gpu(R"(symbol n in [0, 4] example 2 stage 1
    graph(%x: int64[4]) {
      %sum = reduce(%x) {combiner = sum, dims = [0]}
      %count = reshape(%sum) {shape = []}
      item(%count) {symbol = n}
      %y = iota() {length = n}
      return %y })"));
  EXPECT_EQ(partitions_of(model), 2);
  const int64_t x[] = {1, 0, 1, 1};
  EXPECT_EQ(model.run({TensorView::dense(x, DType::kI64, {4})}), (Outputs{{0, 1, 2}}));
}

TEST(Partition, ABroadcastIsMadeOnTheSideThatReadsIt) {
  Runner model(for_gpu(R"(graph(%x: float32[1, 4]) {
    %wide = expand(%x) {shape = [1000, 4]}
    %sum = reduce(%wide) {combiner = sum, dims = [0]}
    return %sum })"));
  EXPECT_EQ(model.run({Floats{{1, 4}, {1, 2, 3, 4}}}), (Outputs{{1000, 2000, 3000, 4000}}));
  EXPECT_EQ(model->device_counters().uploaded_bytes, 16);
}

}  // namespace
}  // namespace rushlight::testing
