#include "rushlight/verify.h"

#include <gtest/gtest.h>

#include "runtime/reference/kernels.h"

namespace rushlight {
namespace {

// The model is conv, bn, a mean, fc1, tanh and fc2.
Verification verify_with(std::span<const Kernel> planted, const std::string& scheme = "none") {
  VerifyOptions options;
  options.compile.quantization.scheme = scheme;
  options.model.replacements = {"cpu", planted.data(), planted.size()};
  return verify({.path = RUSHLIGHT_TEST_DATA "/pt2-versions/torch-2.15.pt2"}, options);
}

Status spoiled(const Call& call, const Status& status) {
  call.outputs[0].as<float>()[0] += 0.5F;
  return status;
}

TEST(Verify, PassesTheRealKernels) {
  for (const char* scheme : {"none", "int8-dynamic", "int4"}) {
    const Verification result = verify_with({}, scheme);
    EXPECT_FALSE(result.first_divergence) << scheme;
    EXPECT_TRUE(result.outputs.at(0).is_acceptable);
  }
}

TEST(Verify, NamesTheFirstLayerOfAWrongKernel) {
  const Kernel wrong = {"linear", "linear",
                        [](const Call& c) { return spoiled(c, reference::linear(Op::Linear(c))); }};
  const Verification result = verify_with({&wrong, 1});
  ASSERT_TRUE(result.first_divergence);
  EXPECT_FALSE(result.outputs[0].is_acceptable);
  EXPECT_EQ(result.first_divergence->module, "fc1");
  EXPECT_EQ(result.first_divergence->op, "aten.linear.default");
  EXPECT_NEAR(result.first_divergence->difference.largest, 0.5, 1e-5);
}

TEST(Verify, FindsAFaultThatOnlyAFusionHas) {
  const Kernel wrong = {"linear", "linear", [](const Call& c) {
                          return c.expression.empty()
                                     ? reference::linear(Op::Linear(c))
                                     : spoiled(c, reference::linear(Op::Linear(c)));
                        }};
  EXPECT_EQ(verify_with({&wrong, 1}).first_divergence.value().op, "aten.tanh.default");
}

TEST(Verify, TellsAWrongKernelFromTheNoiseOfQuantizing) {
  const Kernel wrong = {"integer_linear", "integer_linear", [](const Call& c) {
                          return spoiled(c, reference::integer_linear(Op::IntegerLinear(c)));
                        }};
  EXPECT_EQ(verify_with({&wrong, 1}, "int8-dynamic").first_divergence.value().module, "fc1");
}

}  // namespace
}  // namespace rushlight
