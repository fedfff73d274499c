#include "support.h"

#include <random>
#include <stdexcept>

#include "compiler/backends/cpu/choose.h"
#include "compiler/backends/gpu/backend.h"
#include "compiler/ops/views.h"
#include "compiler/passes/pipeline.h"
#include "compiler/passes/verify_graph.h"
#include "compiler/plan/memory.h"
#include "compiler/write/rush_writer.h"

namespace rushlight::testing {
namespace {

Model load_model(const SharedBytes& file) {
  auto model = Model::from_memory(file.bytes, {.threads = 1});
  if (!model.ok()) throw std::runtime_error(model.status().message());
  return std::move(*model);
}

}  // namespace

Module module_of(GraphPtr graph, std::vector<State> states, std::vector<int> mutated_inputs) {
  Method method = {
      .name = "forward", .graph = std::move(graph), .mutated_inputs = std::move(mutated_inputs)};
  while (method.input_names.size() + states.size() < method.graph->inputs().size()) {
    method.input_names.push_back("x" + std::to_string(method.input_names.size()));
  }
  method.states = row_major(static_cast<int>(states.size()));
  return {{method}, std::move(states)};
}

State state(const std::string& value) {
  const GraphPtr graph =
      parse_graph("graph() { %0 = constant() {value = " + value + "} return %0 }");
  return {"state", constant_of(graph->outputs()[0])};
}

LoweringTarget target_named(std::string_view backend, const DeviceOptions& device) {
  if (backend == kCpuKernels.name) return {&kCpuKernels};
  if (backend == kReferenceKernels.name) return {&kReferenceKernels};
  return gpu::lowering_target(gpu::api_named(backend), device.weighs_transfers,
                              device.uses_textures);
}

SharedBytes build(Module module, std::string_view backend, bool optimize,
                  const DeviceOptions& device) {
  const LoweringTarget target = target_named(backend, device);
  for (Method& method : module.methods) {
    method.graph = run_late_passes(run_early_passes(method.graph, optimize),
                                   target.kernels->prefers_decomposed, optimize);
    verify(*method.graph);
  }
  LoweredProgram program = lower(module, target);
  for (LoweredMethod& method : program.methods) plan_memory(method);
  return write_rush_bytes(program);
}

std::vector<std::vector<double>> elements_of(std::span<const TensorView> tensors) {
  std::vector<std::vector<double>> outputs;
  for (const TensorView& output : tensors) {
    std::vector<double>& elements = outputs.emplace_back();
    for (int64_t i = 0; i < output.element_count(); ++i) {
      elements.push_back(convert(load(output, i), output.dtype, DType::kF64).real());
    }
  }
  return outputs;
}

Runner::Runner(SharedBytes file) : file_(std::move(file)), model_(load_model(file_)) {}

Runner::Runner(std::string_view text, std::string_view backend, bool optimize)
    : Runner(build(module_of(parse_graph(text)), backend, optimize)) {}

std::vector<std::vector<double>> Runner::run(const std::vector<TensorView>& inputs) {
  if (const std::string message = failure(inputs); !message.empty())
    throw std::runtime_error(message);
  return elements_of(model_.outputs());
}

std::string Runner::failure(const std::vector<TensorView>& inputs) {
  return model_.run(inputs).message();
}

std::string Runner::kernels() const {
  const MethodInfo method = model_.program().method(0);
  std::string names;
  for (int i = 0; i < method.step_count(); ++i)
    names.append(i > 0 ? " " : "").append(method.step(i).kernel);
  return names;
}

std::string thrown_by(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "";
}

Floats Floats::random(std::vector<int64_t> shape, unsigned seed) {
  Floats result = {std::move(shape)};
  std::mt19937 generator(seed);
  result.elements.resize(TensorView(result).element_count());
  for (float& element : result.elements)
    element = std::uniform_real_distribution<float>(-2, 2)(generator);
  return result;
}

}  // namespace rushlight::testing
