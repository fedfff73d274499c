#include "compiler/backends/delegate/partition.h"

#include <ranges>

#include "compiler/backends/cpu/choose.h"
#include "compiler/interchange/network/network.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/views.h"
#include "compiler/passes/passes.h"
#include "support/error.h"
#include "support/lists.h"

namespace rushlight::delegate {
namespace {

using network::Network;

// Such as "3 conv, 1 add".
std::string summary_of(const Network& network) {
  std::map<std::string, int> counts;
  for (const network::Op& op : network.ops) ++counts[name_of(op)];
  return comma_list(counts,
                    [](const auto& kind) { return fmt::format("{} {}", kind.second, kind.first); });
}

Values call_driver(const Delegate& delegate, const Network& network, Graph& graph,
                   const Values& inputs) {
  const Payload payload = delegate.compile(network);
  ExternalCall call = call_of(delegate.backend, network, inputs);
  call.kernel = fmt::format("{}:{}", delegate.target, payload.format);
  call.label = fmt::format("{} partition ({})", payload.format, summary_of(network));
  for (const auto* part : {&payload.code, &payload.weights, &payload.kernels})
    call.inputs.push_back(constant(graph, vector_constant<uint8_t>(DType::kU8, *part)));
  call.results.push_back({DType::kU8, {payload.scratch_bytes}});
  call.integers = {payload.offsets.begin(), payload.offsets.end()};
  return call_external(graph, call);
}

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

Candidates::Candidates(const Method& method, const network::SupportCheck& why_unsupported,
                       const PassOptions& options) {
  Pipeline pipeline(method.graph, options);
  run_network_passes(pipeline);
  pipeline.run({RUSHLIGHT_PASS(split_maps)});
  graph = pipeline.graph();
  fused_ops = network::match_fused_ops(*graph, why_unsupported);
}

std::string Candidates::reason_for(const Node& node) const {
  if (node.is(kQuantize) || node.is(kDequantize)) return "it converts between floats and int8";
  const auto found = fused_ops.refused.find(&node);
  return found != fused_ops.refused.end() ? found->second
                                          : "it only moves elements between steps on the CPU";
}

std::string Candidates::fallback_line(const Node& node) const {
  return fmt::format("{} ({}): {}", node.op->name, describe(*node.source), reason_for(node));
}

bool computes(const network::FusedOp& fused) { return !network::is_data_movement(fused.op.kind); }

bool is_view_or_conversion(const Node& node) {
  return node.op->view != nullptr || node.is(kQuantize) || node.is(kDequantize);
}

std::string list_of_fallbacks(const std::set<std::string>& lines) {
  constexpr size_t kMaxLines = 20;
  std::string list;
  for (const std::string& line : lines | std::views::take(kMaxLines)) list += "\n  " + line;
  if (lines.size() > kMaxLines) list += fmt::format("\n  and {} more", lines.size() - kMaxLines);
  return list;
}

Partitioned partition(const Module& module, const Delegate& delegate,
                      const BackendContext& context) {
  const network::BuildOptions build = {.is_worthwhile = computes,
                                       .has_row_major_io = false,
                                       .max_operands = kMaxPartitionOperands,
                                       .accepts = delegate.accepts};
  Partitioned result = {module, module};
  const auto partition_method = [&](size_t i) {
    const Candidates candidates(module.methods[i], delegate.why_unsupported, context.passes());
    const auto note_reason = [&](const Node& original, Node& copy) {
      copy.source = std::make_shared<SourceLocation>(*original.source);
      result.reasons[copy.source] = candidates.reason_for(original);
      if (!original.is(kConstant) && !is_view_or_conversion(original))
        result.fallbacks.insert(candidates.fallback_line(original));
    };
    const auto replaced = [&](const network::Replace& replace) {
      return network::outline_networks(*candidates.graph, candidates.fused_ops, build, replace,
                                       note_reason);
    };
    result.delegated.methods[i].graph =
        replaced([&](const Network& network, Graph& graph, const Values& inputs) {
          return call_driver(delegate, network, graph, inputs);
        });
    result.simulated.methods[i].graph = replaced(network::lift);
  };
  context.timed("partition", [&] {
    for (size_t i = 0; i < module.methods.size(); ++i) partition_method(i);
  });
  return result;
}

LoweredProgram plan(Partitioned parts, const Delegate& delegate, BackendContext& context) {
  parts.reasons[context.guards().source] = "it checks a value against its calibrated range";
  const auto lowered = [&](Module part) {
    LoweredProgram program = context.plan(std::move(part), {&kCpuKernels}, false);
    if (delegate.backend == kNpuBackend) program.npu_target = delegate.target;
    return program;
  };
  LoweredProgram program = lowered(std::move(parts.delegated));
  if (!explain_steps(program, parts, "it lays out a tensor at a partition's border")) {
    context.warn(
        fmt::format("no part of the model runs on {}; `inspect` says why", delegate.target));
  } else if (context.options().npu.simulates) {
    LoweredProgram simulation = lowered(std::move(parts.simulated));
    explain_steps(simulation, parts, "");
    program.cpu_plan = std::make_shared<LoweredProgram>(std::move(simulation));
  }
  return program;
}

}  // namespace rushlight::delegate
