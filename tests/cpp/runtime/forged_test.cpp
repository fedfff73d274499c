// Files whose checksums are right, and whose contents no compiler would write.
#include <gmock/gmock.h>

#include "compiler/plan/memory.h"
#include "compiler/support.h"
#include "compiler/write/rush_writer.h"

namespace rushlight::testing {
namespace {

using ::testing::HasSubstr;

constexpr int64_t kHuge = int64_t{1} << 28;

// The first failure in loading and calling a softmax that `forge` has changed.
std::string failure_after(const std::function<void(LoweredMethod&, Step&)>& forge,
                          std::string_view backend = "cpu") {
  const Module module =
      module_of(parse_graph("graph(%x: float32[2, 4]) { %y = softmax(%x) {log = 0} return %y }"));
  LoweredProgram program = lower(module, target_named(backend, {.weighs_transfers = false}));
  LoweredMethod& method = program.methods[0];
  plan_memory(method);
  for (Statement& statement : method.statements) {
    if (auto* step = std::get_if<Step>(&statement)) forge(method, *step);
  }
  return thrown_by([&] { Runner(write_rush_bytes(program)).run({Floats::random({2, 4})}); });
}

TEST(Forged, Nothing) {
  EXPECT_EQ(failure_after([](LoweredMethod&, Step&) {}), "");
}

TEST(Forged, AnOperandOutsideItsMemory) {
  EXPECT_THAT(failure_after([](LoweredMethod&, Step& step) { step.inputs[0].where.offset = 1; }),
              HasSubstr("outside"));
}

TEST(Forged, AnOperandOfAnotherDtype) {
  EXPECT_THAT(failure_after([](LoweredMethod&, Step& step) { step.inputs[0].dtype = DType::kI8; }),
              HasSubstr("'softmax' cannot take int8[2, 4]"));
}

TEST(Forged, AWriteToAnInput) {
  EXPECT_THAT(failure_after([](LoweredMethod&, Step& step) { step.outputs = step.inputs; }),
              HasSubstr("a step is not valid"));
}

TEST(Forged, AnOutputThatIsNotRowMajor) {
  const auto broadcast = [](LoweredMethod& method, Step&) {
    method.results[0].where = {{kHuge, 4}, {0, 1}, 0};
  };
  EXPECT_THAT(failure_after(broadcast), HasSubstr("an output is not valid"));
}

TEST(Forged, ADispatchThatLacksABinding) {
  const auto unbind = [](LoweredMethod&, Step& step) { step.dispatch->buffers.pop_back(); };
  EXPECT_THAT(failure_after(unbind, "vulkan"), HasSubstr("the file is damaged"));
}

}  // namespace
}  // namespace rushlight::testing
