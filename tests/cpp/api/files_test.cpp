// Files that were written on an x86-64 host run everywhere, and in every later release.
#include "api/files.h"

#include <cmath>
#include <vector>

#include <gtest/gtest.h>

#include "rushlight/cpu.h"
#include "rushlight/model.h"

namespace rushlight {
namespace {

Status affine(void* /*context*/, const CustomCall& call) {
  for (int64_t i = 0; i < call.inputs[0].element_count(); ++i) {
    call.outputs[0].as<float>()[i] = static_cast<float>(
        call.inputs[0].as<float>()[i] * call.reals[0] + static_cast<double>(call.integers[0]));
  }
  return {};
}

void check_stored_call(const std::string& path, ModelOptions options) {
  SCOPED_TRACE(std::string(options.isa).append(" on ").append(options.device));
  const CustomOp op = {"mylib::affine", affine};
  options.ops = {&op, 1};
  options.verify = true;
  auto model = Model::open(path.c_str(), options);
  ASSERT_TRUE(model.ok()) << model.status().message();
  const Program& program = model->program();
  const InputInfo info = program.method(0).input(0);
  std::vector<int64_t> shape(info.rank);
  for (int dim = 0; dim < info.rank; ++dim) shape[dim] = info.dims[dim].example;
  const auto input = TensorView::dense(program.attachment("input_0")->data(), info.dtype, shape);
  const Status status = model->run({&input, 1});
  ASSERT_TRUE(status.ok()) << status.message();

  const std::string_view expected = *program.attachment("output");
  const TensorView& found = model->outputs()[0];
  ASSERT_EQ(found.element_count() * sizeof(float), expected.size());
  double signal = 0;
  double noise = 0;
  for (int64_t i = 0; i < found.element_count(); ++i) {
    const double right = reinterpret_cast<const float*>(expected.data())[i];
    signal += right * right;
    noise += std::pow(found.as<float>()[i] - right, 2);
  }
  EXPECT_GT(10 * std::log10(signal / noise),
            std::stod(std::string(*program.attachment("least_snr"))));
}

class StoredFile : public ::testing::TestWithParam<std::string> {};

TEST_P(StoredFile, MatchesEager) {
  const std::string path = testing::stored_file(GetParam());
  for (const std::string_view isa : available_isas())
    check_stored_call(path, {.threads = 2, .isa = isa, .device = ModelOptions::kCpu});
  if (GetParam() != "vulkan" && GetParam() != "webgpu") return;
  testing::keep_drivers_loaded();
  if (const auto devices = available_devices(GetParam()); !devices.ok())
    GTEST_SKIP() << "only the plan for the CPU has run: " << devices.status().message();
  check_stored_call(path, {.device = "0"});
}

INSTANTIATE_TEST_SUITE_P(Format1, StoredFile,
                         ::testing::Values("cpu", "reference", "vulkan", "webgpu", "npu", "fp16",
                                           "bf16", "int8", "int8-dynamic", "int8-weights", "int4",
                                           "int4-weights", "total", "halve", "custom"));

}  // namespace
}  // namespace rushlight
