#include <map>

#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/description.h"
#include "cli/open_model.h"
#include "cli/text.h"

namespace rushlight::cli {
namespace {

Table signature_table(const MethodInfo& method) {
  Table table("<<<");
  for (int i = 0; i < method.input_count(); ++i) {
    const InputInfo input = method.input(i);
    table.add(
        {input.is_mutated ? "input, mutated" : "input", std::string(input.name), type_of(input)});
  }
  for (int i = 0; i < method.output_count(); ++i) {
    const OutputInfo output = method.output(i);
    table.add({"output", fmt::format("output_{}", i),
               fmt::format("{} {}", name_of(output.dtype), output.shape)});
  }
  return table;
}

Table step_table(const MethodInfo& method) {
  Table table("><<<");
  table.add({"step", "kernel", "backend", "source"});
  for (int i = 0; i < method.step_count(); ++i) {
    const StepInfo step = method.step(i);
    table.add(
        {std::to_string(i), std::string(step.kernel), std::string(step.backend), origin_of(step)});
  }
  return table;
}

/// Such as "53 steps on cpu, 1 step on reference".
std::string steps_by_backend(const MethodInfo& method) {
  std::map<std::string_view, int> counts;
  for (int i = 0; i < method.step_count(); ++i) ++counts[method.step(i).backend];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [backend, count] : counts) {
    parts.push_back(fmt::format("{} on {}", count_of(count, "step"), printable(backend)));
  }
  if (method.partition_count() > 0)
    parts.push_back(count_of(method.partition_count(), "GPU partition"));
  return parts.empty() ? "no steps" : join(parts);
}

/// A line for each run of steps that are not on the GPU for the same reason.
std::string reasons_text(const MethodInfo& method) {
  Table table("><");
  for (int first = 0, end = 0; first < method.step_count(); first = end) {
    const std::string_view reason = method.step(first).reason;
    while (end < method.step_count() && method.step(end).reason == reason) ++end;
    if (reason.empty()) continue;
    table.add({end - first == 1 ? std::to_string(first) : fmt::format("{}-{}", first, end - 1),
               std::string(reason)});
  }
  const std::string rows = table.text();
  return rows.empty() ? "" : "\nSteps that stay on the CPU:\n" + rows;
}

}  // namespace

void inspect_command(const InspectRequest& request) {
  const OpenModel open = open_model(request.model);
  const Program& program = open.model.program();
  if (request.json) return fmt::print("{}\n", to_json(program).text());

  fmt::print("{}: {}{}, format {}; weights {}, state {}\n", printable(request.model.path),
             format_bytes(program.file_bytes()), open.compiled ? " when compiled" : "",
             program.format_version(), format_bytes(program.weight_bytes()),
             format_bytes(program.state_bytes()));
  if (program.has_cpu_plan()) fmt::print("It also has a plan for the CPU.\n");
  for (int i = 0; i < program.method_count(); ++i) {
    const MethodInfo method = program.method(i);
    fmt::print("\n{}: {}; arena {}\n{}", printable(method.name()), steps_by_backend(method),
               format_bytes(method.arena_bytes()), signature_table(method).text());
    if (method.step_count() > 0) fmt::print("\n{}", step_table(method).text());
    fmt::print("{}", reasons_text(method));
  }
}

}  // namespace rushlight::cli
