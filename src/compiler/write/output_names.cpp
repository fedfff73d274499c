#include "compiler/write/output_names.h"

#include <fmt/core.h>

#include "support/json_value.h"

namespace rushlight {
namespace {

// `node` is one of the call structure's.
void name_leaves(JsonValue node, const std::string& path, bool has_key,
                 std::vector<std::string>& names) {
  const std::optional<JsonValue> index = node.find("index");
  // A trial may have fewer results than its method had.
  if (index && has_key && index->integer() < std::ssize(names)) names.at(index->integer()) = path;
  const std::optional<JsonValue> items = node.find("items");
  if (!items) return;
  std::vector<std::string> keys;
  if (const std::optional<JsonValue> listed = node.find("keys")) {
    for (const JsonValue key : *listed)
      keys.emplace_back(key.kind() == JsonValue::Kind::kString ? key.string() : key.dump());
  }
  size_t position = 0;
  for (const JsonValue item : *items) {
    const std::string step = keys.empty() ? std::to_string(position) : keys.at(position);
    name_leaves(item, path.empty() ? step : fmt::format("{}.{}", path, step),
                has_key || !keys.empty(), names);
    ++position;
  }
}

}  // namespace

std::vector<std::string> names_of_results(const Method& method, size_t count) {
  std::vector<std::string> names(count);
  for (size_t i = 0; i < count; ++i) names[i] = fmt::format("output_{}", i);
  if (method.call_structure.empty()) return names;
  const JsonDocument structure(method.call_structure);
  if (const std::optional<JsonValue> result = structure.root().find("result"))
    name_leaves(*result, "", false, names);
  return names;
}

}  // namespace rushlight
