#include "compiler/backends/delegate/plan.h"

#include "compiler/backends/cpu/choose.h"
#include "support/error.h"

namespace rushlight::delegate {
namespace {

// Gives each step on the CPU its reason, and says whether any step is the delegate's.
bool explain_steps(LoweredProgram& program, const Partitioned& parts, const char* other_reason) {
  bool uses_delegate = false;
  for (LoweredMethod& method : program.methods) {
    for (Statement& statement : method.statements) {
      auto* step = std::get_if<Step>(&statement);
      if (step == nullptr) continue;
      uses_delegate |= is_delegate(step->backend);
      if (is_delegate(step->backend)) continue;
      const auto found = parts.reasons.find(step->source);
      step->reason = found != parts.reasons.end() ? found->second : other_reason;
    }
  }
  return uses_delegate;
}

}  // namespace

LoweredProgram plan(Partitioned parts, const Delegate& delegate, Stages& stages) {
  parts.reasons[stages.guards().source] = "it checks a value against its calibrated range";
  const auto lowered = [&](Module part) {
    LoweredProgram program = stages.plan(std::move(part), {&kCpuKernels}, false);
    if (delegate.backend == kNpuBackend) program.npu_target = delegate.target;
    return program;
  };
  LoweredProgram program = lowered(std::move(parts.delegated));
  if (!explain_steps(program, parts, "it lays out a tensor at a partition's border")) {
    stages.note(
        fmt::format("no part of the model runs on {}; `inspect` says why", delegate.target));
  } else if (stages.options().npu.simulates) {
    LoweredProgram simulation = lowered(std::move(parts.simulated));
    explain_steps(simulation, parts, "");
    program.cpu_plan = std::make_shared<LoweredProgram>(std::move(simulation));
  }
  return program;
}

}  // namespace rushlight::delegate
