#include "compiler/import/aten/training.h"

#include <algorithm>

#include <fmt/core.h>

namespace rushlight::aten {
namespace {

bool has_any(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return text.find(word) != std::string_view::npos; });
}

// Null if the argument is None or was left out.
const Argument* given(const Node& node, std::string_view name) {
  const auto found = std::ranges::find(node.inputs, name, &NamedArgument::name);
  const bool is_given =
      found != node.inputs.end() && !std::holds_alternative<std::monostate>(found->argument.value);
  return is_given ? &found->argument : nullptr;
}

// Whether a flag or a number is other than zero.
bool is_on(const Node& node, std::string_view name, bool by_default = false) {
  const Argument* argument = given(node, name);
  if (argument == nullptr) return by_default;
  if (const auto* flag = std::get_if<bool>(&argument->value)) return *flag;
  if (const auto* integer = std::get_if<int64_t>(&argument->value)) return *integer != 0;
  const auto* real = std::get_if<double>(&argument->value);
  return real == nullptr || *real != 0;
}

// Attention and recurrent layers are not looked at: with dropout they are refused, or decomposed.
bool drops(const Node& node) {
  if (has_any(node.target, {"dropout"})) return is_on(node, "train", true) && is_on(node, "p");
  // Most kinds of dropout decompose into a plain draw, and some are written as one.
  const std::string_view types = node.source.module_types;
  return has_any(node.target, {"aten.bernoulli", "aten.rand", "aten.uniform"}) &&
         (has_any(node.function, {"dropout"}) ||
          has_any(types.substr(types.find_last_of(". ") + 1),
                  {"Dropout", "DropPath", "DropBlock", "StochasticDepth"}));
}

// A norm without running statistics does the same in both modes.
bool updates_statistics(const Node& node) {
  return given(node, "running_mean") != nullptr &&
         (is_on(node, "training") || is_on(node, "use_input_stats") ||
          has_any(node.target, {"_batch_norm_with_update"}));
}

const char* training_behaviour(const Node& node) {
  if (!node.target.starts_with("aten.")) return nullptr;
  if (drops(node)) return "dropout is active";
  if (updates_statistics(node)) return "a norm uses and updates its batch's statistics";
  if (has_any(node.target, {"rrelu"}) && is_on(node, "training")) return "RReLU draws its slopes";
  return nullptr;
}

std::optional<std::string> sign_in(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (const char* behaviour = training_behaviour(node))
      return fmt::format("{} in {}", behaviour, describe(node.source));
    for (const NamedArgument& input : node.inputs) {
      const auto* inner = std::get_if<std::shared_ptr<const Graph>>(&input.argument.value);
      if (auto sign = inner != nullptr ? sign_in(**inner) : std::nullopt) return sign;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> sign_of_training(const Program& program) {
  if (program.mode == Mode::kEval) return std::nullopt;
  if (auto sign = sign_in(program.graph)) return sign;
  if (program.mode == Mode::kTraining) return "its results differ from those in eval mode";
  return std::nullopt;
}

}  // namespace rushlight::aten
