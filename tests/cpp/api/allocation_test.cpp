// Fails each of the runtime's `new`s in turn. runtime/session_test.cpp does so for its Allocator.
#include <cstdlib>
#include <cstring>
#include <new>
#include <vector>

#include <gtest/gtest.h>

#include "api/files.h"
#include "rushlight/model.h"

// The linker's bounds of this program's code, which includes the runtime's.
extern "C" const char __executable_start[];  // NOLINT(readability-identifier-naming)
extern "C" const char etext[];               // NOLINT(readability-identifier-naming)

namespace {

// How many more succeed before one fails. None fails if it is negative.
thread_local int allowance = -1;

// A GPU's driver has `new`s of its own, and how it takes a failure is not ours to test.
void* allocate(size_t bytes, const void* caller) {
  const bool is_ours = caller >= __executable_start && caller < etext;
  if (!is_ours || allowance < 0) return std::malloc(bytes);
  return allowance-- == 0 ? nullptr : std::malloc(bytes);
}

}  // namespace

void* operator new(size_t bytes) {
  if (void* memory = allocate(bytes, __builtin_return_address(0))) return memory;
  throw std::bad_alloc();
}
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return allocate(bytes, __builtin_return_address(0));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace rushlight {
namespace {

// Does `work` with ever more allowance, until it needs no more. Returns how often it failed.
int count_failures(const auto& work) {
  for (int failures = 0;; ++failures) {
    allowance = failures;
    const Status status = work();
    if (std::exchange(allowance, -1) >= 0) {
      EXPECT_TRUE(status.ok()) << status.message();
      return failures;
    }
    EXPECT_EQ(status.code(), ErrorCode::kOutOfMemory) << failures << ": " << status.message();
  }
}

class FailedAllocation : public ::testing::TestWithParam<std::string> {};

TEST_P(FailedAllocation, IsAnErrorAndLeavesTheModelUsable) {
  const bool is_gpu = GetParam() != "cpu";
  if (is_gpu) testing::keep_drivers_loaded();
  if (is_gpu && !available_devices(GetParam()).ok()) GTEST_SKIP() << "an emulated CPU has no GPU";
  const std::string path = testing::stored_file(GetParam());
  const auto open = [&] { return Model::open(path.c_str(), {2, "", is_gpu ? "0" : ""}); };
  auto untroubled = open();
  ASSERT_TRUE(untroubled.ok()) << untroubled.status().message();
  const auto input = TensorView::dense(untroubled->program().attachment("input_0")->data(),
                                       DType::kF32, {1, 3, 12, 12});
  ASSERT_TRUE(untroubled->run({&input, 1}).ok());
  const TensorView& expected = untroubled->outputs()[0];

  EXPECT_GT(count_failures([&] { return open().status(); }), 0);
  auto model = open();
  EXPECT_EQ(count_failures([&] { return model->run({&input, 1}); }) > 0, is_gpu);
  EXPECT_EQ(std::memcmp(model->outputs()[0].data, expected.data, 4 * expected.element_count()), 0);
}

INSTANTIATE_TEST_SUITE_P(Each, FailedAllocation, ::testing::Values("cpu", "vulkan", "webgpu"));

}  // namespace
}  // namespace rushlight
