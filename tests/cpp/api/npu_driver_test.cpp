#include <algorithm>
#include <vector>

#include <gmock/gmock.h>

#include "api/files.h"
#include "rushlight/model.h"

namespace rushlight {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Gives every output element the same value.
struct FakeDriver final : NpuDriver {
  bool accepts(std::string_view target, std::string_view format) const override {
    return target == own_target && format == "vela";
  }

  Status run(const NpuJob& job) override {
    EXPECT_EQ(std::string_view(reinterpret_cast<const char*>(job.code.data()), 4), "COP1");
    EXPECT_FALSE(job.weights.empty());
    EXPECT_THAT(job.inputs[0].shape(), ElementsAre(1, 12, 12, 3));
    EXPECT_THAT(job.outputs[0].shape(), ElementsAre(1, 6, 6, 8));
    EXPECT_LE(job.offsets[0] + job.inputs[0].element_count(), job.scratch.size());
    EXPECT_LE(job.offsets[1] + job.outputs[0].element_count(), job.scratch.size());
    for (const void* start :
         {static_cast<const void*>(job.code.data()), static_cast<const void*>(job.weights.data()),
          static_cast<const void*>(job.scratch.data())})
      EXPECT_EQ(reinterpret_cast<uintptr_t>(start) % kAlignment, 0);
    std::fill_n(job.outputs[0].as<int8_t>(), job.outputs[0].element_count(), 127);
    return result;
  }

  std::string_view own_target = "ethos-u55-128";
  Status result;
};

Result<Model> open_with(FakeDriver& driver) {
  return Model::open(testing::stored_file("npu").c_str(), {.threads = 1, .npu = &driver});
}

Status run_on_zeros(Model& model) {
  const std::vector<float> zeros(size_t{3} * 12 * 12);
  const auto input = TensorView::dense(zeros.data(), DType::kF32, {1, 3, 12, 12});
  return model.run({&input, 1});
}

TEST(NpuDriver, RunsThePartition) {
  FakeDriver driver;
  auto model = open_with(driver);
  ASSERT_TRUE(model.ok()) << model.status().message();
  EXPECT_EQ(model->fallback_reason(), "");
  ASSERT_TRUE(run_on_zeros(*model).ok());
  const std::span output(model->outputs()[0].as<float>(), size_t{8} * 6 * 6);
  EXPECT_GT(output[0], 1);
  EXPECT_THAT(output, Each(output[0]));
}

TEST(NpuDriver, FailsTheCall) {
  FakeDriver driver;
  driver.result = Status(ErrorCode::kIo, "the NPU is asleep");
  EXPECT_THAT(run_on_zeros(*open_with(driver)).message(), HasSubstr("the NPU is asleep"));
}

TEST(NpuDriver, ForAnotherTargetIsRefusedAtLoad) {
  FakeDriver driver;
  driver.own_target = "imxrt700";
  EXPECT_THAT(open_with(driver).status().message(), HasSubstr("'ethos-u55-128:vela'"));
}

}  // namespace
}  // namespace rushlight
