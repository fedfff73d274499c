// Devices that are small, old, full or lost, as faulty_loader.cpp makes the real one seem.
#include <gmock/gmock.h>

#include "gpu/gpu_runner.h"

namespace rushlight::testing {
namespace {

using ::testing::HasSubstr;

constexpr const char* kNegate = R"(symbol n in [1, 100000000] example 4 stage 0
  graph(%x: float32[n]) { %y = map(%x) {expression = <neg($0)>} return %y })";

class Vulkan : public ::testing::Test {
 protected:
  static Trouble make(const char* trouble) { return {RUSHLIGHT_FAULTY_LOADER, trouble}; }

  static GpuRunner load(SharedBytes file) {
    gpu::Settings settings = default_settings();
    settings.vulkan_library = RUSHLIGHT_FAULTY_LOADER;
    return {std::move(file), settings};
  }

  static std::string failure_to_load(const char* name) {
    const Trouble trouble = make(name);
    return thrown_by([] { load(for_gpu(kNegate)); });
  }

  Floats pair_ = {{2}, {1, -2}};
};

TEST_F(Vulkan, WhatItLacksIsNamed) {
  EXPECT_THAT(failure_to_load("old"), HasSubstr("expected Vulkan 1.1, found 1.0"));
  EXPECT_THAT(failure_to_load("few buffers"), HasSubstr("a shader needs 3 storage buffers"));
  EXPECT_THAT(failure_to_load("full"), HasSubstr("out of GPU memory"));
  EXPECT_EQ(failure_to_load("none"), "");
}

TEST_F(Vulkan, RunningOutOfMemoryFailsOnlyThatCall) {
  GpuRunner model = load(for_gpu(kNegate));
  EXPECT_EQ(model.run({pair_}), (Outputs{{-1, 2}}));
  {
    const Trouble trouble = make("full");
    EXPECT_THAT(model.failure({Floats::random({1 << 20})}),
                HasSubstr("cannot allocate 4194304 bytes: out of GPU memory"));
  }
  EXPECT_EQ(model.run({pair_}), (Outputs{{-1, 2}}));
}

TEST_F(Vulkan, ALostOneStaysLost) {
  GpuRunner model = load(for_gpu(kNegate));
  {
    const Trouble trouble = make("lost");
    EXPECT_THAT(model.failure({pair_}), HasSubstr("the GPU was lost"));
  }
  EXPECT_THAT(model.failure({pair_}), HasSubstr("the GPU was lost"));
}

// The control for every other test: the synchronization checks are on, and they fail a call.
TEST_F(Vulkan, ValidationNoticesAMissingBarrier) {
  if (!default_settings().validates) GTEST_SKIP() << "ctest turns it on";
  GpuRunner model = load(for_gpu(kNegate));
  const Trouble trouble = make("no barriers");
  EXPECT_THAT(model.failure({pair_}), HasSubstr("SYNC-HAZARD"));
}

TEST_F(Vulkan, WorkgroupsBeyondItsLimitAreFolded) {
  const Trouble trouble = make("few groups");
  const Floats x = Floats::random({30'001});
  Outputs expected(1);
  for (const float element : x.elements) expected[0].push_back(-element);
  EXPECT_EQ(load(for_gpu(kNegate)).run({x}), expected);
}

class Paging : public Vulkan {
  Trouble trouble_ = make("small");
};

// 2^25 words fill a binding. Only the ends of the large tensor are written, which keeps this fast.
TEST_F(Paging, ATensorBeyondOneBindingIsPaged) {
  GpuRunner model =
      load(for_gpu(R"(graph(%x: float32[8], %at: int64[3], %cache: float32[33554440]) {
    %next = update_slice(%cache, %x) {dim = 0, start = 33554428, step = 1}
    %y = take(%next, %at) {dim = 0, wraps = 0}
    return %y, %next })",
                   {state("float32[33554440](0)")}));
  const int64_t at[] = {33554431, 33554433, 1};
  EXPECT_EQ(
      model.run({Floats{{8}, {1, 2, 3, 4, 5, 6, 7, 8}}, TensorView::dense(at, DType::kI64, {3})}),
      (Outputs{{4, 6, 0}}));
}

TEST_F(Paging, ATensorThatOutgrowsItsExampleIsPagedUpToAPoint) {
  GpuRunner model = load(for_gpu(R"(symbol n in [1, 100000000] example 4 stage 0
    graph(%x: bool[n, 0]) {
      %up = iota() {length = n}
      %all = map(%up) {expression = <abs($0)>}
      %last = slice(%all) {dim = 0, start = n - 1, length = 1, step = 1}
      return %last })"));
  const auto rows = [](int64_t count) {
    return TensorView::dense(nullptr, DType::kBool, {count, 0});
  };
  EXPECT_EQ(model.run({rows(17'000'000)}), (Outputs{{16'999'999}}));
  EXPECT_THAT(model.failure({rows(70'000'000)}),
              HasSubstr(tested_gpu().kernels.name == "vulkan"
                            ? "a tensor has grown to 560000000 bytes"
                            : "at most 268435456 bytes in one GPU buffer"));
  EXPECT_EQ(model.run({rows(5)}), (Outputs{{4}}));
}

}  // namespace
}  // namespace rushlight::testing
