#include <array>
#include <atomic>
#include <cmath>
#include <fstream>
#include <memory>
#include <span>
#include <sstream>
#include <thread>

#include <gmock/gmock.h>

#include "api/files.h"
#include "rushlight/rushlight.h"

namespace {

using rushlight::testing::stored_file;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;
using Handle = std::unique_ptr<rushlight_model, void (*)(rushlight_model*)>;

Handle open_stored(std::string_view name, const rushlight_options* options = nullptr) {
  rushlight_model* model = nullptr;
  EXPECT_EQ(rushlight_open(stored_file(name).c_str(), options, &model), RUSHLIGHT_OK)
      << rushlight_last_error();
  return {model, rushlight_close};
}

rushlight_status run_on(const Handle& model, std::vector<float> data, std::vector<int64_t> sizes,
                        const int64_t* strides = nullptr) {
  const rushlight_tensor input = {data.data(), RUSHLIGHT_FLOAT32,
                                  static_cast<int32_t>(sizes.size()), sizes.data(), strides};
  return rushlight_run(model.get(), 0, &input, 1);
}

std::span<float> output_of(const Handle& model) {
  rushlight_tensor output = {};
  EXPECT_EQ(rushlight_output(model.get(), 0, &output), RUSHLIGHT_OK);
  size_t count = 1;
  for (int dim = 0; dim < output.rank; ++dim) count *= output.sizes[dim];
  return {static_cast<float*>(output.data), count};
}

TEST(CApi, DescribesAModel) {
  const rushlight_options options = {.size = sizeof(options), .threads = 3};
  const Handle model = open_stored("total", &options);
  EXPECT_EQ(rushlight_thread_count(model.get()), 3);
  EXPECT_EQ(rushlight_method_count(model.get()), 1);
  EXPECT_STREQ(rushlight_method_name(model.get(), 0), "forward");
  EXPECT_EQ(rushlight_input_count(model.get(), 0), 1);
  EXPECT_EQ(rushlight_output_count(model.get(), 0), 1);
  for (const auto describe : {rushlight_output_info, rushlight_input_info}) {
    rushlight_tensor_info info = {};
    ASSERT_EQ(describe(model.get(), 0, 0, &info), RUSHLIGHT_OK);
    EXPECT_EQ(info.dtype, RUSHLIGHT_FLOAT32);
    EXPECT_THAT(std::span(info.min, info.rank), ElementsAre(1, 3));
    EXPECT_THAT(std::span(info.max, info.rank), ElementsAre(8, 3));
    EXPECT_THAT(std::span(info.example, info.rank), ElementsAre(2, 3));
    EXPECT_EQ(std::string_view(info.name) == "rows", describe == rushlight_input_info);
    EXPECT_EQ(describe(model.get(), 0, 1, &info), RUSHLIGHT_INVALID_ARGUMENT);
  }
}

TEST(CApi, RunsKeepsStateAndResets) {
  const Handle model = open_stored("total");
  ASSERT_EQ(run_on(model, {1, 2, 3}, {1, 3}), RUSHLIGHT_OK);
  const std::array<int64_t, 2> by_columns = {1, 2};
  ASSERT_EQ(run_on(model, {1, 10, 2, 20, 3, 30}, {2, 3}, by_columns.data()), RUSHLIGHT_OK);
  EXPECT_THAT(output_of(model), ElementsAre(3, 5, 7, 13, 25, 37));
  rushlight_reset(model.get());
  ASSERT_EQ(run_on(model, {1, 2, 3}, {1, 3}), RUSHLIGHT_OK);
  EXPECT_THAT(output_of(model), ElementsAre(2, 3, 4));
}

TEST(CApi, SavesStateForAnotherLoad) {
  const Handle first = open_stored("total");
  ASSERT_EQ(run_on(first, {1, 2, 3}, {1, 3}), RUSHLIGHT_OK);
  std::vector<char> saved(rushlight_saved_state_size(first.get(), nullptr));
  EXPECT_EQ(rushlight_save_state(first.get(), nullptr, saved.data(), saved.size() - 1),
            RUSHLIGHT_INVALID_ARGUMENT);
  ASSERT_EQ(rushlight_save_state(first.get(), nullptr, saved.data(), saved.size()), RUSHLIGHT_OK);
  const Handle second = open_stored("total");
  ASSERT_EQ(rushlight_restore_state(second.get(), saved.data(), saved.size()), RUSHLIGHT_OK);
  ASSERT_EQ(run_on(second, {1, 2, 3}, {1, 3}), RUSHLIGHT_OK);
  EXPECT_THAT(output_of(second), ElementsAre(3, 5, 7));
  EXPECT_EQ(rushlight_restore_state(open_stored("cpu").get(), saved.data(), saved.size()),
            RUSHLIGHT_INVALID_ARGUMENT);
}

TEST(CApi, ComparesWeightsAtFirstUseUnlessToldOtherwise) {
  std::stringstream contents;
  contents << std::ifstream(stored_file("cpu")).rdbuf();
  std::string bytes = contents.str();
  bytes[bytes.size() / 2] ^= 1;
  const auto open_and_run = [&](rushlight_options options) {
    options.size = sizeof(options);
    rushlight_model* opened = nullptr;
    const rushlight_status status =
        rushlight_open_memory(bytes.data(), bytes.size(), &options, &opened);
    const Handle model(opened, rushlight_close);
    return std::pair(status, model ? run_on(model, std::vector<float>(432), {1, 3, 12, 12}) : -1);
  };
  EXPECT_THAT(open_and_run({}), Pair(RUSHLIGHT_OK, RUSHLIGHT_INVALID_FILE));
  EXPECT_THAT(open_and_run({.verify = 1}), Pair(RUSHLIGHT_INVALID_FILE, -1));
  EXPECT_THAT(open_and_run({.no_verify = 1}), Pair(RUSHLIGHT_OK, RUSHLIGHT_OK));
}

TEST(CApi, ComputesInTheCallersBuffer) {
  const Handle model = open_stored("total");
  std::array<float, 4> buffer = {0, 0, 0, -1};
  ASSERT_EQ(rushlight_bind_output(model.get(), 0, 0, buffer.data(), sizeof(buffer)), RUSHLIGHT_OK);
  EXPECT_EQ(run_on(model, {1, 2, 3, 4, 5, 6}, {2, 3}), RUSHLIGHT_INVALID_ARGUMENT);
  EXPECT_THAT(rushlight_last_error(), HasSubstr("found a buffer of 16 bytes"));
  rushlight_reset(model.get());
  ASSERT_EQ(run_on(model, {1, 2, 3}, {1, 3}), RUSHLIGHT_OK);
  EXPECT_THAT(buffer, ElementsAre(2, 3, 4, -1));
  EXPECT_EQ(output_of(model).data(), buffer.data());
  ASSERT_EQ(rushlight_bind_output(model.get(), 0, 0, nullptr, 0), RUSHLIGHT_OK);
  ASSERT_EQ(run_on(model, {1, 2, 3}, {1, 3}), RUSHLIGHT_OK);
  EXPECT_THAT(buffer, ElementsAre(2, 3, 4, -1));
}

TEST(CApi, LoadsFromMemoryThatIsNotAligned) {
  std::stringstream contents;
  contents << ' ' << std::ifstream(stored_file("total"), std::ios::binary).rdbuf();
  std::string bytes = contents.str();
  rushlight_model* opened = nullptr;
  EXPECT_EQ(rushlight_open_memory(&bytes[1], 100, nullptr, &opened), RUSHLIGHT_INVALID_FILE);
  ASSERT_EQ(rushlight_open_memory(&bytes[1], bytes.size() - 1, nullptr, &opened), RUSHLIGHT_OK);
  const Handle model(opened, rushlight_close);
  std::ranges::fill(bytes, 0);
  ASSERT_EQ(run_on(model, {1, 2, 3}, {1, 3}), RUSHLIGHT_OK);
  EXPECT_THAT(output_of(model), ElementsAre(2, 3, 4));
}

TEST(CApi, GivesEachFailureACodeAndASentence) {
  rushlight_model* absent = nullptr;
  EXPECT_EQ(rushlight_open("absent.rush", nullptr, &absent), RUSHLIGHT_IO);
  EXPECT_THAT(rushlight_last_error(), HasSubstr("absent.rush"));
  EXPECT_EQ(rushlight_open(nullptr, nullptr, &absent), RUSHLIGHT_INVALID_ARGUMENT);
  EXPECT_EQ(rushlight_run(absent, 0, nullptr, 0), RUSHLIGHT_INVALID_ARGUMENT);

  const Handle model = open_stored("total");
  int32_t method = 0;
  EXPECT_EQ(rushlight_find_method(model.get(), "back", &method), RUSHLIGHT_INVALID_ARGUMENT);
  EXPECT_THAT(rushlight_last_error(), HasSubstr("forward"));
  EXPECT_EQ(run_on(model, {1, 2}, {1, 2}), RUSHLIGHT_INVALID_ARGUMENT);
  EXPECT_THAT(rushlight_last_error(), HasSubstr("input 'rows': expected dimension 1 to be 3"));
  rushlight_tensor output = {};
  EXPECT_EQ(rushlight_output(model.get(), 0, &output), RUSHLIGHT_INVALID_ARGUMENT);
}

TEST(CApi, CancelsALoopThatNeverEnds) {
  const Handle model = open_stored("halve");
  std::atomic<bool> has_ended = false;
  std::thread canceller([&] {
    while (!has_ended) rushlight_cancel(model.get());
  });
  EXPECT_EQ(run_on(model, {INFINITY, 0, 0}, {3}), RUSHLIGHT_CANCELLED);
  has_ended = true;
  canceller.join();
  ASSERT_EQ(run_on(model, {4, 0, 0}, {3}), RUSHLIGHT_OK);
  EXPECT_THAT(output_of(model), ElementsAre(1, 0, 0));
}

TEST(CApi, CallsACustomOp) {
  rushlight_model* lacking = nullptr;
  EXPECT_EQ(rushlight_open(stored_file("custom").c_str(), nullptr, &lacking),
            RUSHLIGHT_UNSUPPORTED);
  EXPECT_THAT(rushlight_last_error(), HasSubstr("'mylib::affine'"));

  const auto affine = [](void* failure, const rushlight_call* call) {
    for (int i = 0; i < call->inputs[0].sizes[0]; ++i) {
      static_cast<float*>(call->outputs[0].data)[i] =
          static_cast<float>(static_cast<float*>(call->inputs[0].data)[i] * call->reals[0] +
                             static_cast<double>(call->integers[0]));
    }
    return *static_cast<const char**>(failure);
  };
  const char* failure = nullptr;
  const rushlight_op op = {"mylib::affine", affine, static_cast<void*>(&failure)};
  const rushlight_options options = {.size = sizeof(options), .ops = &op, .op_count = 1};
  const Handle model = open_stored("custom", &options);
  ASSERT_EQ(run_on(model, {-1, 2, 4}, {3}), RUSHLIGHT_OK);
  EXPECT_THAT(output_of(model), ElementsAre(6, 8, 10));
  failure = "it is too dark";
  EXPECT_EQ(run_on(model, {-1, 2, 4}, {3}), RUSHLIGHT_CHECK_FAILED);
  EXPECT_THAT(rushlight_last_error(), HasSubstr("mylib::affine: it is too dark"));
}

TEST(CApi, FailsACustomOpThatWritesToItsArgument) {
  const auto bump = [](void*, const rushlight_call* call) -> const char* {
    ++*static_cast<float*>(call->inputs[0].data);
    return nullptr;
  };
  const rushlight_op op = {"mylib::affine", bump, nullptr};
  const rushlight_options options = {.size = sizeof(options), .ops = &op, .op_count = 1};
  EXPECT_EQ(run_on(open_stored("custom", &options), {-1, 2, 4}, {3}), RUSHLIGHT_CHECK_FAILED);
  EXPECT_THAT(rushlight_last_error(), HasSubstr("mylib::affine: its kernel wrote to an argument"));
}

}  // namespace
