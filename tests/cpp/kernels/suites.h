// What the harnesses of all backends share: the cases, and what it means to pass one.
#pragma once

#include <gtest/gtest.h>

#include "kernels/cases.h"
#include "runtime/kernel.h"
#include "rushlight/program.h"

namespace rushlight::test {

struct Suite {
  std::string_view kernel;  ///< A row of the CPU's table, which names the op.
  Cases (*cases)();
  bool uses_threads = true;
};

std::span<const Suite> suites();

std::span<const Kernel> kernels_of(const KernelLibrary& library);
const Kernel& kernel_named(const KernelLibrary& library, std::string_view name);

struct Outcome {
  Operand output;
  Status status;
  std::vector<Operand> further_outputs;
};

Outcome run(const Kernel& kernel, const Case& test, Executor& executor);

/// The memory between and around the elements must be equal too.
::testing::AssertionResult matches(const Operand& found, const Operand& expected,
                                   const Tolerance& tolerance);
void expect_same_further_outputs(const Outcome& found, const Outcome& expected);

}  // namespace rushlight::test
