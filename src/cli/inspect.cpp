#include <map>
#include <set>

#include "cli/page/page.h"
#include "cli/workload.h"
#include "format/external.h"
#include "frontend/description.h"
#include "frontend/files.h"
#include "frontend/report.h"
#include "frontend/terminal.h"
#include "frontend/text.h"

namespace rushlight::cli {
namespace {

constexpr size_t kRowsShown = 10;

bool is_on_cpu(const StepInfo& step) {
  return step.backend == "cpu" || step.backend == "reference" || step.backend == kCustomBackend;
}

std::string section(std::string_view title, const Table& table) {
  const std::string rows = table.text();
  return rows.empty() ? "" : fmt::format("\n{}\n{}", coloured(title, Colour::kBold), rows);
}

Table signature_table(const MethodInfo& method) {
  Table table("<<<");
  for (int i = 0; i < method.input_count(); ++i) {
    const InputInfo input = method.input(i);
    table.add(
        {input.is_mutated ? "input, mutated" : "input", std::string(input.name), type_of(input)});
  }
  for (int i = 0; i < method.output_count(); ++i) {
    const OutputInfo output = method.output(i);
    table.add({"output", std::string(output.name),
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
  if (const int count = method.partition_count(); count > 0)
    parts.push_back(count_of(count, counts.contains(kNpuBackend)      ? "NPU partition"
                                    : counts.contains(kPluginBackend) ? "plug-in partition"
                                                                      : "GPU partition"));
  return parts.empty() ? "no steps" : comma_list(parts);
}

/// A row for each run of steps to which `describe` gives the same text, unless that is empty.
Table runs_of(const MethodInfo& method, std::string_view (*describe)(const StepInfo&)) {
  Table table("><");
  for (int first = 0, end = 0; first < method.step_count(); first = end) {
    const std::string_view text = describe(method.step(first));
    while (end < method.step_count() && describe(method.step(end)) == text) ++end;
    if (text.empty()) continue;
    table.add({end - first == 1 ? std::to_string(first) : fmt::format("{}-{}", first, end - 1),
               std::string(text)});
  }
  return table;
}

/// The largest of `amounts`, and then the sum of the rest.
Table ranking(const std::map<std::string, int64_t>& amounts, std::string (*format)(int64_t)) {
  std::set<std::pair<int64_t, std::string>> ranked;
  for (const auto& [name, amount] : amounts) ranked.emplace(-amount, name);
  Table table("><");
  size_t count = 0;
  int64_t rest = 0;
  for (const auto& [negated, name] : ranked) {
    if (++count <= kRowsShown) {
      table.add({format(-negated), name});
    } else {
      rest -= negated;
    }
  }
  if (count > kRowsShown) table.add({format(rest), fmt::format("{} more", count - kRowsShown)});
  return table;
}

Table fusions(const MethodInfo& method) {
  std::map<std::string, int64_t> counts;
  for (int i = 0; i < method.step_count(); ++i) {
    const std::string_view kernel = method.step(i).kernel;
    if (kernel.find('+') != std::string_view::npos) ++counts[std::string(kernel)];
  }
  return ranking(counts, [](int64_t count) { return std::to_string(count); });
}

Table copies(const MethodInfo& method) {
  Table table("><<");
  for (int i = 0; i < method.step_count(); ++i) {
    if (const StepInfo step = method.step(i); step.kernel == "copy")
      table.add({std::to_string(i), std::string(step.result), origin_of(step)});
  }
  return table;
}

Table weights(const MethodInfo& method) {
  std::map<std::string, int64_t> bytes;
  for (int i = 0; i < method.step_count(); ++i) {
    if (const StepInfo step = method.step(i); step.weight_bytes > 0)
      bytes[step.module.empty() ? "(root)" : std::string(step.module)] += step.weight_bytes;
  }
  return ranking(bytes, format_bytes);
}

Table peak(const MethodInfo& method) {
  int fullest = 0;
  for (int i = 0; i < method.step_count(); ++i) {
    if (method.step(i).live_bytes > method.step(fullest).live_bytes) fullest = i;
  }
  Table table("><<<");
  if (const StepInfo step = method.step(fullest); step.live_bytes > 0) {
    table.add({format_bytes(step.live_bytes), fmt::format("at step {}", fullest),
               std::string(step.kernel), origin_of(step)});
  }
  return table;
}

/// The file's sizes and plans. `name` stands for the file.
std::string overview_of(const Program& program, std::string_view name) {
  std::string text =
      fmt::format("{}, format {}; weights {}, state {}\n", name, program.format_version(),
                  format_bytes(program.weight_bytes()), format_bytes(program.state_bytes()));
  if (program.needs_npu()) {
    text += fmt::format("It is for the NPU {}, which {}.\n", printable(program.npu_target()),
                        program.has_cpu_plan() ? "is simulated on the CPU where there is no driver"
                                               : "it cannot run without");
  } else if (program.has_cpu_plan()) {
    text += "It also has a plan for the CPU.\n";
  }
  if (program.device_backend().empty())
    text += fmt::format("Firmware needs an arena of {} bytes.\n", program.session_bytes());
  return text;
}

std::string overview_of(const MethodInfo& method) {
  std::string text = fmt::format(
      "{}: {}; arena {}\n{}", coloured(printable(method.name()), Colour::kBold),
      steps_by_backend(method), format_bytes(method.arena_bytes()), signature_table(method).text());
  if (method.step_count() == 0) return text;
  const auto device = [](const StepInfo& step) { return is_on_cpu(step) ? "" : step.backend; };
  const auto reason = [](const StepInfo& step) { return step.reason; };
  return text + "\n" + step_table(method).text() +
         section("Steps in partitions:", runs_of(method, device)) +
         section("Steps that stay on the CPU:", runs_of(method, reason)) +
         section("Fusions:", fusions(method)) + section("Copies that remain:", copies(method)) +
         section("Weights that each module reads:", weights(method)) +
         section("The most working memory in use:", peak(method));
}

}  // namespace

void inspect_command(const InspectRequest& request) {
  if (request.html) require_extension(*request.html, ".html");
  CallRequest call = request.call;
  call.model.verify = call.model.verify.value_or(true);
  call.model.measures_quantization = request.html.has_value();
  if (!request.profile) {
    call.model.threads = 1;
    call.model.device = ModelOptions::kNoDevice;
  }
  OpenModel open = open_model(call.model);
  const Program& program = open.model.program();
  Json::Members members = json_members(program);
  std::optional<Profile> profile;
  if (request.profile) {
    Workload workload(open, call);
    profile = workload.profile({});
    members.insert(members.end(),
                   {{"profiled_method", workload.method().name()}, {"profile", profile->json()}});
  }

  if (request.html) {
    members.emplace_back("file", std::filesystem::path(call.model.path).filename().string());
    if (open.compiled && open.compiled->report())
      members.emplace_back("quantization", to_json(*open.compiled->report()));
    write_text(*request.html, page_showing(Json::object(members)));
    return fmt::print("Wrote {}\n", printable(*request.html));
  }
  if (request.json) return fmt::print("{}\n", Json::object(members).text());

  const std::string name =
      fmt::format("{}: {}{}", printable(call.model.path), format_bytes(program.file_bytes()),
                  open.compiled ? " when compiled" : "");
  fmt::print("{}", overview_of(program, name));
  for (int i = 0; i < program.method_count(); ++i)
    fmt::print("\n{}", overview_of(program.method(i)));
  if (profile) fmt::print("\n{}", profile->text());
}

}  // namespace rushlight::cli
