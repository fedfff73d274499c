// Keeps the system's drivers loaded until the end. Loading them for each model is slow, and
// LeakSanitizer takes the globals of an unloaded library for leaks.
#include <gtest/gtest.h>

#include "gpu/support.h"

namespace rushlight::testing {
namespace {

class LoadedDriver final : public ::testing::Environment {
 public:
  void SetUp() override {
    model_ = new Runner(for_gpu("graph() { %y = iota() {length = 1} return %y }"));
  }

 private:
  // Never destroyed, as leaks are looked for after the destructors have run.
  static inline Runner* volatile model_ = nullptr;
};

[[maybe_unused]] const auto* const kDriver = ::testing::AddGlobalTestEnvironment(new LoadedDriver);

}  // namespace
}  // namespace rushlight::testing
