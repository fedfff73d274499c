// Holds every tuned kernel, on every instruction set that this CPU runs, to its reference kernel.
#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include <gtest/gtest.h>

#include "kernels/suites.h"
#include "runtime/cpu/kernels.h"
#include "rushlight/cpu.h"
#include "rushlight/host.h"

namespace rushlight::test {
namespace {

// A large team whose last thread takes every task, as real threads would only by chance.
class Latecomers final : public Executor {
 public:
  int thread_count() const override { return 7; }
  void run(Task task, void* context) override {
    was_used = true;
    task(context, thread_count() - 1);
    task(context, 0);
  }

  bool was_used = false;
};

// With a narrower dtype, with no dimensions, and with each dimension halved in turn.
std::vector<Operand> smaller_than(const TensorView& view) {
  const Shape shape(view.shape().begin(), view.shape().end());
  std::vector<Operand> operands = {{DType::kU8, shape}, {view.dtype, {}}};
  for (int dim = 0; dim < view.rank; ++dim) {
    Shape halved = shape;
    halved[dim] = (halved[dim] + 1) / 2;
    operands.emplace_back(view.dtype, halved);
  }
  return operands;
}

class TunedKernel : public testing::TestWithParam<std::string> {};

TEST_P(TunedKernel, MatchesItsReference) {
  const auto suite = std::ranges::find(suites(), GetParam(), &Suite::kernel);
  ASSERT_NE(suite, suites().end()) << "this row of the table has no cases";
  const Cases cases = suite->cases();
  ASSERT_FALSE(cases.empty());
  const std::string_view op = kernel_named(*cpu_kernels("portable"), GetParam()).op;
  SerialExecutor serial;
  Latecomers latecomers;
  const auto pool = ThreadPool::create(3);
  ASSERT_TRUE(pool.ok());

  for (const Case& test : cases) {
    const Outcome expected = run(kernel_named(reference_kernels(), op), test, serial);
    ASSERT_EQ(expected.status.ok(), !test.fails) << test.name;
    std::optional<Operand> agreed;
    for (const std::string_view isa : available_isas()) {
      SCOPED_TRACE(test.name + " on " + std::string(isa));
      const Kernel& kernel = kernel_named(*cpu_kernels(isa), GetParam());
      const Outcome alone = run(kernel, test, serial);
      EXPECT_STREQ(alone.status.message(), expected.status.message());
      expect_same_further_outputs(alone, expected);
      if (!test.fails) {
        EXPECT_TRUE(matches(alone.output, expected.output, test.tolerance));
      }
      if (test.tolerance.levels > 0) {
        EXPECT_TRUE(matches(alone.output, agreed.value_or(alone.output), {})) << "between sets";
        agreed = alone.output;
      }
      for (Executor* team : std::initializer_list<Executor*>{pool->get(), &latecomers}) {
        const Outcome shared = run(kernel, test, *team);
        EXPECT_STREQ(shared.status.message(), expected.status.message());
        expect_same_further_outputs(shared, expected);
        if (test.fails || std::ranges::equal(shared.output.bytes(), alone.output.bytes())) continue;
        EXPECT_TRUE(matches(shared.output, alone.output, {})) << team->thread_count() << " threads";
      }
    }
  }
  EXPECT_EQ(latecomers.was_used, suite->uses_threads) << "some case must be worth sharing";
}

// A forged file can pass any operands that lie inside their memory, which here ends at a guard
// page.
TEST_P(TunedKernel, RefusesOrSurvivesAnOperandThatIsTooSmall) {
  const Kernel& tuned = kernel_named(*cpu_kernels(available_isas().front()), GetParam());
  const Cases cases = std::ranges::find(suites(), GetParam(), &Suite::kernel)->cases();
  SerialExecutor serial;
  for (const Kernel& kernel : {tuned, kernel_named(reference_kernels(), tuned.op)}) {
    int refusals = 0;
    for (Case forged : std::span(cases).first(std::min<size_t>(cases.size(), 4))) {
      const auto shrink = [&](Operand& operand) {
        const Operand original = operand;
        for (const Operand& smaller : smaller_than(original.view())) {
          operand = smaller;
          refusals += run(kernel, forged, serial).status.code() == ErrorCode::kInvalidFile;
        }
        operand = original;
      };
      std::ranges::for_each(forged.inputs, shrink);
      shrink(forged.output);
    }
    EXPECT_GT(refusals, 0) << kernel.name;
  }
}

std::vector<std::string> table_rows() {
  std::vector<std::string> names;
  for (const Kernel& kernel : kernels_of(*cpu_kernels("portable"))) names.emplace_back(kernel.name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Table, TunedKernel, testing::ValuesIn(table_rows()),
                         [](const auto& row) { return row.param; });

TEST(Dispatch, EverySuiteHasARow) { EXPECT_EQ(table_rows().size(), suites().size()); }

// Planning runs no micro-kernel, so this also covers the extensions that this CPU lacks.
TEST(Dispatch, SomeCaseReachesEachMicroKernel) {
  std::map<const cpu::VectorKernels*, std::set<const void*>> reached;
  const auto plan_all = [&]<class Operands>(const Cases& cases, auto plan) {
    for (const Case& test : cases) {
      std::vector<TensorView> inputs(test.inputs.size());
      std::ranges::transform(test.inputs, inputs.begin(), &Operand::view);
      const Operands op{
          Record{inputs, {&test.output.view(), 1}, test.integers, {}, test.expression}};
      for (const std::string_view isa : available_isas()) {
        for (const uint32_t extensions : {0U, ~0U}) {
          const cpu::VectorKernels* kernels = cpu::vector_kernels(isa);
          cpu::Planner planner(1, extensions);
          (kernels->*plan)(op, planner);
          reached[kernels].insert(planner.micro_kernel);
        }
      }
    }
  };
  plan_all.operator()<Op::Linear>(linear_cases(), &cpu::VectorKernels::linear);
  plan_all.operator()<Op::IntegerLinear>(integer_linear_cases(),
                                         &cpu::VectorKernels::integer_linear);
  for (const auto& [kernels, rows] : reached)
    EXPECT_EQ(rows.size(), kernels->count_micro_kernels()) << kernels->lanes << " lanes";
}

TEST(Dispatch, PortableComesLast) { EXPECT_EQ(available_isas().back(), "portable"); }

TEST(Dispatch, AnUnknownSetIsRefusedWithTheChoices) {
  const Result<KernelLibrary> library = cpu_kernels("mmx");
  ASSERT_FALSE(library.ok());
  EXPECT_TRUE(std::string(library.status().message()).ends_with("portable), found 'mmx'"));
}

TEST(Dispatch, ACallWithoutScratchMemoryFails) {
  const Case test = linear_cases().front();
  const TensorView inputs[] = {test.inputs[0].view(), test.inputs[1].view(), test.inputs[2].view()};
  SerialExecutor serial;
  Block none;
  const Kernel& kernel = kernel_named(*cpu_kernels("portable"), "linear");
  const Call call = {{inputs, {&test.output.view(), 1}}, &serial, &none, &kernel};
  EXPECT_EQ(kernel.run(call).code(), ErrorCode::kOutOfMemory);
}

TEST(Dispatch, ScratchMemoryTooLargeToCountIsRefused) {
  const auto attention_of = [](int64_t heads, int64_t keys) {
    const Operand k = floats({1, 1, 1, 1}).broadcast({1, 1, keys, 1});
    const Case test = {.inputs = {floats({1, heads, 1, 1}), k, k},
                       .output = floats({1, heads, 1, 1}),
                       .integers = {0, 0, keys},
                       .reals = {1, 0}};
    SerialExecutor serial;
    return run(kernel_named(*cpu_kernels("portable"), "attention"), test, serial).status.code();
  };
  EXPECT_EQ(attention_of(2, 4), ErrorCode::kOk);
  EXPECT_EQ(attention_of(1 << 8, int64_t{1} << 44), ErrorCode::kOutOfMemory);
  EXPECT_EQ(attention_of(1 << 16, int64_t{1} << 44), ErrorCode::kInvalidFile);
}

}  // namespace
}  // namespace rushlight::test
