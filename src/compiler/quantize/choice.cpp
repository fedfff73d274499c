#include "compiler/quantize/choice.h"

#include <algorithm>
#include <array>
#include <set>

#include "compiler/ops/assembly.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/reductions.h"
#include "compiler/ops/spatial.h"
#include "compiler/passes/match.h"
#include "support/error.h"

namespace rushlight {
namespace {

constexpr std::string_view kTypePrefix = "type:";
constexpr std::string_view kOpPrefix = "op:";
constexpr std::array<std::string_view, 7> kOpNames = {"linear", "conv",   "embedding", "add",
                                                      "mul",    "concat", "pool"};

// Whether the pattern matches all of `name`, or one of the modules that contain it.
bool matches_name(std::string_view pattern, std::string_view name) {
  // reached[n]: the pattern so far matches the first n characters.
  std::vector<bool> reached(name.size() + 1);
  reached[0] = true;
  for (const char wanted : pattern) {
    std::vector<bool> next(reached.size());
    for (size_t n = 0; n <= name.size(); ++n) {
      next[n] = wanted == '*' ? reached[n] || (n > 0 && next[n - 1])
                              : n > 0 && reached[n - 1] && (wanted == '?' || wanted == name[n - 1]);
    }
    reached = std::move(next);
  }
  for (size_t n = 0; n < name.size(); ++n) {
    if (reached[n] && name[n] == '.') return true;
  }
  return reached.back();
}

// How far into the stack of classes the innermost match ends, or 0.
size_t depth_of_type(std::string_view type, std::string_view types) {
  // The classes of torch.nn are known by names that leave out where they are defined.
  for (const std::string_view prefix : {"torch.nn.", "nn."}) {
    if (type.starts_with(prefix)) type.remove_prefix(type.rfind('.') + 1);
  }
  const std::string stack = fmt::format(" {} ", types);
  size_t depth = 0;
  for (const char before : {' ', '.'}) {
    const size_t position = stack.rfind(fmt::format("{}{} ", before, type));
    if (position != std::string::npos) depth = std::max(depth, position + type.size());
  }
  return depth;
}

// Higher wins. None if the filter does not match.
using Rank = std::optional<std::pair<int, size_t>>;

Rank rank_of(std::string_view filter, const SourceLocation& source, std::string_view op) {
  if (filter.starts_with(kOpPrefix)) {
    return filter.substr(kOpPrefix.size()) == op ? Rank({0, 0}) : std::nullopt;
  }
  if (filter.starts_with(kTypePrefix)) {
    const size_t depth = depth_of_type(filter.substr(kTypePrefix.size()), source.module_types);
    return depth > 0 ? Rank({1, depth}) : std::nullopt;
  }
  return matches_name(filter, source.module) ? Rank({2, filter.size()}) : std::nullopt;
}

// The first few that differ.
std::string examples(std::span<const SourceLocation* const> sources, bool of_types) {
  constexpr size_t kShown = 8;
  std::set<std::string_view> seen = {""};
  std::string list;
  for (const SourceLocation* source : sources) {
    const std::string_view types = source->module_types;
    const std::string_view name =
        of_types ? types.substr(types.find_last_of(". ") + 1) : source->module;
    if (!seen.insert(name).second) continue;
    if (seen.size() > kShown + 1) return list + ", ...";
    list += fmt::format("{}{}", list.empty() ? "" : ", ", name);
  }
  return list.empty() ? "none" : list;
}

}  // namespace

void check_overrides(const QuantizerConfig& settings, const Module& module) {
  if (settings.overrides.empty()) return;
  std::vector<const SourceLocation*> sources;
  for (const Method& method : module.methods) {
    for (const Node& node : all_nodes(*method.graph)) sources.push_back(node.source.get());
  }
  sources.erase(std::ranges::unique(sources).begin(), sources.end());
  for (const auto& entry : settings.overrides) {
    const std::string_view filter = entry.first;
    if (filter.starts_with(kOpPrefix)) {
      if (std::ranges::count(kOpNames, filter.substr(kOpPrefix.size())) > 0) continue;
      std::string list;
      for (const std::string_view name : kOpNames) list += fmt::format(" op:{}", name);
      fail("override '{}': expected one of{}", filter, list);
    }
    const auto matches = [&](const SourceLocation* source) {
      return !!rank_of(filter, *source, "");
    };
    if (std::ranges::any_of(sources, matches)) continue;
    const bool is_type = filter.starts_with(kTypePrefix);
    fail("override '{}' matches no module. The model's {} are: {}", filter,
         is_type ? "classes" : "modules", examples(sources, is_type));
  }
}

std::optional<Scheme> override_for(const QuantizerConfig& settings, const Node& node) {
  Rank best;
  std::optional<Scheme> chosen;
  for (const auto& [filter, scheme] : settings.overrides) {
    if (const Rank rank = rank_of(filter, *node.source, op_name_of(node)); rank && rank >= best) {
      best = rank;
      chosen = scheme;
    }
  }
  return chosen;
}

std::string_view op_name_of(const Node& node) {
  if (node.is(kLinear) || node.is(kGroupedLinear)) return "linear";
  if (node.is(kConv)) return "conv";
  if (node.is(kTake)) return "embedding";
  if (node.is(kConcat)) return "concat";
  if (node.is(kPool) || node.is(kReduce)) return "pool";
  if (!node.is(kMap)) return "";
  const ScalarOp op = node.get<Expression>("expression").back().op;
  return op == ScalarOp::kAdd ? "add" : op == ScalarOp::kMul ? "mul" : "";
}

}  // namespace rushlight
