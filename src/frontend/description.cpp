#include "frontend/description.h"

#include <ranges>

#include <fmt/core.h>

#include "support/lists.h"

namespace rushlight {
namespace {

Json array_of(int count, const auto& item) { return Json::array(std::views::iota(0, count), item); }

Json to_json(const DimInfo& dim) {
  return Json::object({{"min", dim.min},
                       {"max", dim.max == INT64_MAX ? Json::null() : Json(dim.max)},
                       {"example", dim.example}});
}

Json to_json(const InputInfo& input) {
  return Json::object(
      {{"name", input.name},
       {"dtype", name_of(input.dtype)},
       {"dims", array_of(input.rank, [&](int i) { return to_json(input.dims[i]); })},
       {"mutated", input.is_mutated}});
}

Json to_json(const OutputInfo& output) {
  return Json::object(
      {{"name", output.name}, {"dtype", name_of(output.dtype)}, {"shape", output.shape}});
}

Json to_json(const MethodInfo& method) {
  const auto input = [&](int i) { return to_json(method.input(i)); };
  const auto output = [&](int i) { return to_json(method.output(i)); };
  const auto step = [&](int i) { return Json::object(json_members(method.step(i))); };
  return Json::object({{"name", method.name()},
                       {"arena_bytes", method.arena_bytes()},
                       {"partitions", method.partition_count()},
                       {"inputs", array_of(method.input_count(), input)},
                       {"outputs", array_of(method.output_count(), output)},
                       {"steps", array_of(method.step_count(), step)}});
}

}  // namespace

Json::Members json_members(const Program& program) {
  const auto method = [&](int i) { return to_json(program.method(i)); };
  return {{"format_version", program.format_version()},
          {"file_bytes", program.file_bytes()},
          {"weight_bytes", program.weight_bytes()},
          {"state_bytes", program.state_bytes()},
          {"session_bytes", program.session_bytes()},
          {"cpu_plan", program.has_cpu_plan()},
          {"npu", program.npu_target().empty() ? Json::null() : Json(program.npu_target())},
          {"methods", array_of(program.method_count(), method)}};
}

Json::Members json_members(const StepInfo& step) {
  Json::Members members = {{"kernel", step.kernel},
                           {"backend", step.backend},
                           {"source", step.module},
                           {"line", step.line},
                           {"result", step.result},
                           {"after", Json::array(step.after, [](int64_t index) { return index; })},
                           {"weight_bytes", step.weight_bytes},
                           {"live_bytes", step.live_bytes}};
  if (!step.reason.empty()) members.emplace_back("reason", step.reason);
  return members;
}

std::string type_of(const InputInfo& input) {
  const auto range = [](const DimInfo& dim) {
    if (dim.max == dim.min) return std::to_string(dim.min);
    return fmt::format("{}..{}", dim.min, dim.max == INT64_MAX ? "" : std::to_string(dim.max));
  };
  return fmt::format("{} [{}]", name_of(input.dtype),
                     comma_list(std::span(input.dims).first(input.rank), range));
}

std::string origin_of(const StepInfo& step) {
  if (step.module.empty() || step.line.empty()) return fmt::format("{}{}", step.module, step.line);
  return fmt::format("{} ({})", step.module, step.line);
}

}  // namespace rushlight
