#include <algorithm>

#include "compiler/import/pt2/schema.h"

namespace rushlight::pt2 {
namespace {

using aten::Formula;

aten::UserInput& input_named(JsonValue name, aten::Program& program) {
  const auto found = std::ranges::find(program.inputs, name.string(), &aten::UserInput::value_name);
  if (found == program.inputs.end()) name.reject("no input has this name");
  return *found;
}

Formula all_of(JsonValue sizes, aten::Program& program) {
  Formula all = {Formula::Kind::kAnd};
  for (const JsonValue size : sizes) {
    const std::optional<JsonValue> dim = size.find("dim");
    const Formula found = {dim ? Formula::Kind::kSizeOf : Formula::Kind::kValueOf,
                           dim ? dim->integer() : 0,
                           input_named(size["input"], program).value_name};
    all.operands.push_back({Formula::Kind::kEq, 0, "", {found, {.integer = size["is"].integer()}}});
  }
  return all;
}

aten::Guard guard_against(JsonValue refusal, aten::Program& program) {
  Formula is_right = {Formula::Kind::kOr};
  is_right.operands.push_back({Formula::Kind::kNot, 0, "", {all_of(refusal["where"], program)}});
  for (const JsonValue sizes : refusal["unless"])
    is_right.operands.push_back(all_of(sizes, program));
  return {.condition = std::move(is_right),
          .text = "that the module does not branch on its sizes",
          .reason =
              "the module takes another branch at that size, and torch.export recorded only the "
              "example's; compile another method with an example of that size"};
}

}  // namespace

void read_findings(JsonValue graph_module, aten::Program& program) {
  const std::optional<JsonValue> metadata = graph_module.find("metadata");
  const std::optional<JsonValue> custom = metadata ? metadata->find("custom") : std::nullopt;
  if (!custom) return;
  const JsonDocument document(custom->string());
  if (document.root().kind() != JsonValue::Kind::kObject) return;
  const std::optional<JsonValue> findings = document.root().find("rushlight");
  if (!findings) return;

  for (const JsonValue refusal : (*findings)["refused_sizes"])
    program.guards.push_back(guard_against(refusal, program));
  for (const JsonValue name : (*findings)["fixed_layouts"])
    input_named(name, program).has_fixed_layout = true;
  if (const std::optional<JsonValue> is_training = findings->find("is_training"))
    program.mode = is_training->boolean() ? aten::Mode::kTraining : aten::Mode::kEval;
}

}  // namespace rushlight::pt2
