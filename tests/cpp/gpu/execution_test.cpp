// What a session does on the GPU from call to call.
#include <gmock/gmock.h>

#include "gpu/support.h"

namespace rushlight::testing {
namespace {

using ::testing::Each;

TEST(Execution, OnlyGrowthAllocatesAndOnlyNewSizesRecord) {
  Runner model(for_gpu(R"(symbol n in [1, 1000] example 8 stage 0
    graph(%x: float32[n, 4]) {
      %w = constant() {value = float32[4, 4](1)}
      %b = constant() {value = float32[4](0.5)}
      %y = linear(%x, %w, %b)
      return %y })"));
  const int64_t pipelines = model->device_counters().pipelines;
  const auto call = [&](int64_t rows) {
    EXPECT_THAT(model.run({Floats{{rows, 4}, std::vector<float>(4 * rows, 2)}})[0], Each(8.5));
    return model->device_counters();
  };
  const DeviceCounters first = call(300);
  const DeviceCounters again = call(300);
  EXPECT_EQ(again.recordings, first.recordings);
  EXPECT_EQ(again.submissions, first.submissions + 1);
  for (const int64_t rows : {1, 4, 5, 299}) EXPECT_EQ(call(rows).allocations, first.allocations);
  EXPECT_GT(call(1000).allocations, first.allocations);
  EXPECT_EQ(model->device_counters().pipelines, pipelines);
}

TEST(Execution, AValueReadFromAnInputMovesASliceWithoutRecording) {
  Runner model(for_gpu(R"(symbol p in [0, 3] example 0 stage 1
    graph(%at: int64[], %x: float32[1], %cache: float32[4]) {
      item(%at) {symbol = p}
      %next = update_slice(%cache, %x) {dim = 0, start = p, step = 1}
      %sums = scan(%next) {combiner = sum, dim = 0}
      return %sums, %next })",
                       {state("float32[4](1, 0, 0, 0)")}));
  const auto call = [&](int64_t at) {
    return model.run({TensorView::dense(&at, DType::kI64, {}), Floats{{1}, {10}}});
  };
  EXPECT_EQ(call(1), (Outputs{{1, 11, 11, 11}}));
  EXPECT_EQ(call(3), (Outputs{{1, 11, 11, 21}}));
  model->reset();
  EXPECT_EQ(call(2), (Outputs{{1, 1, 11, 11}}));
  const DeviceCounters counters = model->device_counters();
  EXPECT_EQ(std::pair(counters.recordings, counters.submissions), std::pair(1L, 3L));
  EXPECT_EQ(counters.uploaded_bytes, 3 * 16) << "the cache stays on the device";
}

TEST(Execution, AFailedCallLeavesTheStateAlone) {
  for (const bool uses_textures : {false, true}) {
    Runner model(for_gpu(R"(graph(%at: int64[1], %total: int16[1]) {
      %table = constant() {value = int16[2](5, 7)}
      %row = take(%table, %at) {dim = 0, wraps = 0}
      %next = map(%total, %row) {expression = <add($0, $1)>}
      return %next, %next })",
                         {state("int16[1](-100)")}, {false, uses_textures}));
    int64_t at = 1;
    const std::vector inputs = {TensorView::dense(&at, DType::kI64, {1})};
    EXPECT_EQ(model.run(inputs), Outputs{{-93}});
    at = (int64_t{1} << 32) + 1;
    EXPECT_EQ(model.failure(inputs),
              "index 4294967297 is out of bounds for dimension 0 with size 2");
    at = 0;
    EXPECT_EQ(model.run(inputs), Outputs{{-88}});
  }
}

// Lavapipe ends an invocation's loops after 65,535 iterations, and says nothing.
TEST(Execution, LongLoopsAreSharedOrCutIntoRounds) {
  Runner model(for_gpu(R"(symbol n in [1, 10000000] example 2 stage 0
    graph(%x: float32[1, n]) {
      %sum = reduce(%x) {combiner = sum, dims = [1]}
      %column = permute(%x) {order = [1, 0]}
      %dot = matmul(%x, %column)
      %zeros = map(%x) {expression = <t1 = sub($0, $0); cast(t1, int64)>}
      %scattered = scatter(%sum, %zeros, %x) {dim = 1, combiner = sum, wraps = 0}
      return %sum, %dot, %scattered })"));
  constexpr int64_t kLength = 300'001;
  EXPECT_EQ(model.run({Floats{{1, kLength}, std::vector<float>(kLength, 1)}}),
            (Outputs{{kLength}, {kLength}, {2 * kLength}}));
}

TEST(Execution, ALongWindowIsShared) {
  Runner model(for_gpu(R"(graph(%x: float32[1, 1, 70000, 1], %w: float32[1, 1, 70000, 1]) {
    %b = constant() {value = float32[1](0)}
    %y = conv(%x, %w, %b) {strides = [1, 1], dilations = [1, 1], pads_before = [0, 0], pads_after = [0, 0], groups = 1}
    return %y })"));
  const Floats ones = {{1, 1, 70'000, 1}, std::vector<float>(70'000, 1)};
  EXPECT_EQ(model.run({ones, ones}), Outputs{{70'000}});
}

TEST(Execution, ASumThatOutgrowsItsExampleStaysAccurate) {
  Runner model(for_gpu(R"(symbol n in [1, 100000] example 2 stage 0
    graph(%x: float32[1, n]) {
      %column = permute(%x) {order = [1, 0]}
      %dot = matmul(%x, %column)
      return %dot })"));
  const double exact = 65'000 * static_cast<double>(0.7F) * 0.7F;
  EXPECT_NEAR(model.run({Floats{{1, 65'000}, std::vector<float>(65'000, 0.7F)}})[0][0], exact,
              1e-4 * exact);
}

TEST(Execution, ALoopThatTheDriverCutsShortIsAnError) {
  Runner model(for_gpu(R"(graph(%x: int32[1]) {
    %many = expand(%x) {shape = [70000000]}
    %y = reduce(%many) {combiner = max, dims = [0]}
    return %y })"));
  const int32_t seven = 7;
  const std::vector inputs = {TensorView::dense(&seven, DType::kI32, {1})};
  if (model->device()->name.starts_with("llvmpipe")) {
    EXPECT_THAT(model.failure(inputs), ::testing::HasSubstr("ends a shader's loops"));
  } else {
    EXPECT_EQ(model.run(inputs), Outputs{{7}});
  }
}

TEST(Execution, AFileLoadedWithoutADeviceCannotRun) {
  const SharedBytes file = for_gpu("graph() { %y = iota() {length = 2} return %y }");
  Result<Model> model = Model::from_memory(file.bytes, {.device = ModelOptions::kNoDevice});
  ASSERT_TRUE(model.ok());
  EXPECT_THAT(model->run({}).message(), ::testing::EndsWith("but was loaded without a device"));
}

}  // namespace
}  // namespace rushlight::testing
