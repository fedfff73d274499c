// Holds the GPU's kernels, in both storages, to the reference kernels on the CPU's own cases.
//
// A driver takes tens of milliseconds to compile each case, so only a seeded sample is run unless
// RUSHLIGHT_ALL_CASES is set.
#include <cfloat>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <random>
#include <set>

#include "compiler/backends/gpu/generate.h"
#include "compiler/backends/gpu/kernels.h"
#include "compiler/backends/gpu/scalars.h"
#include "compiler/lower/method_builder.h"
#include "compiler/plan/memory.h"
#include "compiler/write/rush_writer.h"
#include "gpu/gpu_runner.h"
#include "kernels/suites.h"
#include "rushlight/cpu.h"

namespace rushlight::test {
namespace {

constexpr size_t kSampledCases = 2;

std::string_view op_of(const Suite& suite) {
  return kernel_named(*cpu_kernels("portable"), suite.kernel).op;
}

// All of an operand's memory as one vector, so that its gaps and margin make the round trip too.
TensorView memory_of(const Operand& operand) {
  const DType dtype = operand.view().dtype;
  return TensorView::dense(operand.bytes().data(), dtype,
                           {std::ssize(operand.bytes()) / size_of(dtype)});
}

bool is_packed(const Operand& operand) { return operand.view().layout != Layout::kStrided; }

std::vector<Operand> outputs_of(const Case& test) {
  std::vector<Operand> outputs = {test.output};
  outputs.insert(outputs.end(), test.further_outputs.begin(), test.further_outputs.end());
  return outputs;
}

// A method that uploads the memories of the outputs and then of the inputs, runs the one step, and
// downloads the former.
LoweredMethod lower_case(const Case& test, std::string_view op, WeightTable& weights) {
  const auto graph = std::make_shared<Graph>();
  LoweredMethod method = {{.name = "case", .graph = graph}};
  const Sides sides(testing::tested_gpu().kernels);
  std::vector<State> states;
  MethodBuilder builder(method, sides, weights, states);
  std::vector<Placement> memories;
  const auto place = [&](const Operand& operand) {
    const TensorView& view = operand.view();
    const TensorView memory = memory_of(operand);
    Placement tensor;
    if (is_packed(operand)) {
      const int64_t bytes = std::ssize(operand.bytes());
      tensor = builder.stored(
          stored_constant({TensorView::dense(memory.data, DType::kU8, {bytes})}), Side::kDevice);
    } else {
      const Type type = graph->add_input({view.dtype, {memory.sizes[0]}}).type();
      const auto index = static_cast<int>(memories.size());
      method.signature.input_names.push_back(std::to_string(index));
      tensor = memories.emplace_back(builder.allocate(type, {0}, Side::kDevice));
      builder.copy(builder.external(Buffer::Space::kInput, index, type, Side::kHost), tensor);
    }
    tensor = {tensor.buffer, view.dtype, view.layout, layout_of(view)};
    tensor.where.offset = (view.as<std::byte>() - memory.as<std::byte>()) / size_of(view.dtype);
    return tensor;
  };
  std::vector<Placement> outputs;
  for (const Operand& output : outputs_of(test)) outputs.push_back(place(output));
  std::vector<Placement> inputs;
  if (test.is_in_place) inputs.push_back(outputs[0]);
  for (const Operand& input : test.inputs) inputs.push_back(place(input));

  KernelArguments arguments;
  arguments.integers.assign(test.integers.begin(), test.integers.end());
  arguments.reals = test.reals;
  arguments.expression = test.expression;
  builder.call(testing::tested_gpu().kernels, op, inputs, outputs, arguments);
  for (const Placement& memory : std::span(memories).first(outputs.size())) {
    method.results.push_back(
        builder.allocate({memory.dtype, memory.where.sizes}, {0}, Side::kHost));
    builder.copy(memory, method.results.back());
  }
  builder.submit();
  return method;
}

SharedBytes compile_cases(const Cases& cases, std::string_view op, bool uses_textures) {
  WeightTable weights;
  LoweredProgram program = {.backend = testing::tested_gpu().kernels.name};
  for (const Case& test : cases) program.methods.push_back(lower_case(test, op, weights));
  program.weights = weights.weights();
  gpu::generate_shaders(program, testing::tested_gpu().language, uses_textures);
  for (LoweredMethod& method : program.methods) plan_memory(method);
  return write_rush_bytes(program);
}

Outcome run_on_device(Session& session, int method, const Case& test) {
  std::vector<Operand> outputs = outputs_of(test);
  std::vector<TensorView> memories;
  memories.reserve(outputs.size() + test.inputs.size());
  for (Operand& output : outputs) memories.push_back(memory_of(output = output.clone()));
  for (const Operand& input : test.inputs) {
    if (!is_packed(input)) memories.push_back(memory_of(input));
  }
  const Status status = session.run(method, memories);
  for (size_t i = 0; i < session.outputs().size(); ++i)
    std::memcpy(memories[i].data, session.outputs()[i].data, outputs[i].bytes().size());
  return {outputs[0], status, {outputs.begin() + 1, outputs.end()}};
}

// The CPU works these out in float64, which a GPU need not have. docs/gpu.md gives the bound.
bool is_approximated(const Term& term) {
  using enum ScalarOp;
  const bool is_function =
      term.op > kExp && term.op <= kErfc && term.op != kTanh && term.op != kErf;
  return is_float(term.dtype) && (is_function || term.op == kPow || term.op == kFloorDivide);
}

// A device may take subnormal numbers for zeros.
void adapt_map(Case& test) {
  for (const Operand& input : test.inputs) {
    if (!is_float(input.view().dtype)) continue;
    input.filled(
        [](int64_t, double x) { return std::abs(x) < FLT_MIN ? std::copysign(0.0, x) : x; });
  }
  test.tolerance.absolute = std::max<double>(test.tolerance.absolute, FLT_MIN);
  if (is_approximated(test.expression.back())) test.tolerance.relative = 8 * kRounding;
}

// Arithmetic in float64 and products of integers are never sent to a GPU: see docs/gpu.md.
bool stays_on_cpu(std::string_view op, const Case& test) {
  if (op == "map") return !gpu::can_evaluate(test.expression);
  if (op == "matmul") return test.output.view().dtype != DType::kF32;
  return op == "reduce" && test.inputs[0].view().dtype == DType::kF64;
}

Cases device_cases(const Suite& suite) {
  const std::string_view op = op_of(suite);
  Cases cases = suite.cases();
  std::erase_if(cases, [&](const Case& test) { return stays_on_cpu(op, test); });
  for (Case& test : cases) {
    if (op == "map") adapt_map(test);
  }
  return cases;
}

// Lanes race to report a fault, so the message may be that of any bad position in the case.
std::set<std::string> possible_faults(const Kernel& reference, const Case& test) {
  SerialExecutor serial;
  std::set<std::string> messages;
  const auto add = [&](const Case& tried) {
    const Status status = run(reference, tried, serial).status;
    if (!status.ok()) messages.insert(status.message());
  };
  add(test);
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    if (test.inputs[i].view().dtype != DType::kI64) continue;
    test.inputs[i].clone().filled([&](int64_t, double position) {
      Case alone = test;
      alone.inputs[i] = test.inputs[i].clone().filled([=](int64_t, double) { return position; });
      add(alone);
      return position;
    });
  }
  return messages;
}

class DeviceKernel : public ::testing::TestWithParam<std::tuple<Suite, bool>> {};

TEST_P(DeviceKernel, MatchesItsReference) {
  const auto& [suite, uses_textures] = GetParam();
  const std::string_view op = op_of(suite);
  Cases cases = device_cases(suite);
  if (std::getenv("RUSHLIGHT_ALL_CASES") == nullptr) {
    std::ranges::shuffle(cases, std::mt19937(uses_textures ? 1 : 2));
    cases.erase(cases.begin() + std::min(cases.size(), kSampledCases), cases.end());
  }
  ASSERT_FALSE(cases.empty());
  // So that a software driver also tries the tiles that real GPUs get.
  gpu::Settings settings = testing::default_settings();
  if (uses_textures && !settings.tiles) settings.tiles = DeviceClass::kIntegrated;
  testing::GpuRunner model(compile_cases(cases, op, uses_textures), settings);

  const Kernel& reference = kernel_named(reference_kernels(), op);
  SerialExecutor serial;
  for (int i = 0; i < std::ssize(cases); ++i) {
    const Case& test = cases[i];
    SCOPED_TRACE(test.name);
    const Outcome found = run_on_device(model.session(), i, test);
    if (test.fails) {
      EXPECT_TRUE(possible_faults(reference, test).contains(found.status.message()))
          << found.status.message();
      continue;
    }
    const Outcome expected = run(reference, test, serial);
    EXPECT_STREQ(found.status.message(), expected.status.message());
    EXPECT_TRUE(matches(found.output, expected.output, test.tolerance));
    expect_same_further_outputs(found, expected);
  }
}

std::vector<Suite> device_suites() {
  std::vector<Suite> found;
  std::ranges::copy_if(suites(), std::back_inserter(found), [](const Suite& suite) {
    return gpu::generator_for(op_of(suite)) != nullptr;
  });
  return found;
}

INSTANTIATE_TEST_SUITE_P(Table, DeviceKernel,
                         ::testing::Combine(::testing::ValuesIn(device_suites()),
                                            ::testing::Bool()),
                         [](const auto& row) {
                           return std::string(std::get<0>(row.param).kernel) +
                                  (std::get<1>(row.param) ? "_texture" : "_buffer");
                         });

}  // namespace
}  // namespace rushlight::test
