// tokenizer.json describes each part of a tokenizer as null, one stage, or a Sequence of them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/error.h"
#include "support/json_value.h"
#include "support/limits.h"

namespace rushlight::tasks {

/// `list` is the member in which a Sequence holds its stages.
inline std::vector<JsonValue> stages_of(std::optional<JsonValue> part, std::string_view list) {
  if (!part) return {};
  if ((*part)["type"].string() != "Sequence") return {*part};
  std::vector<JsonValue> stages;
  for (const JsonValue item : (*part)[list]) {
    for (const JsonValue stage : stages_of(item, list)) stages.push_back(stage);
    if (stages.size() > kMaxStages) fail("expected at most {} {}, found more", kMaxStages, list);
  }
  return stages;
}

/// What a stage puts in place of each match.
inline std::string replacement_in(JsonValue text) {
  if (text.string().size() > kMaxReplacementBytes)
    text.reject(fmt::format("expected at most {} bytes", kMaxReplacementBytes));
  return std::string(text.string());
}

/// Call it after each stage, since a chain of them can make a text grow exponentially.
inline void check_growth(size_t original_bytes, size_t bytes) {
  if (bytes > max_grown_bytes(original_bytes))
    fail("the tokenizer makes {} bytes of {}; expected at most {}", bytes, original_bytes,
         max_grown_bytes(original_bytes));
}

inline bool flag(JsonValue object, std::string_view name, bool otherwise = false) {
  const std::optional<JsonValue> member = object.find(name);
  return member ? member->boolean() : otherwise;
}

/// When a Metaspace stage puts a space before a text: "always", "first" or "never".
inline std::string prepend_scheme(JsonValue metaspace) {
  if (!flag(metaspace, "add_prefix_space", true)) return "never";
  const std::optional<JsonValue> scheme = metaspace.find("prepend_scheme");
  return std::string(scheme ? scheme->string() : "always");
}

[[noreturn]] inline void unsupported(std::string_view part, JsonValue stage,
                                     std::string_view known) {
  fail("the {} {} is not supported; expected {}", part, stage["type"].string(), known);
}

}  // namespace rushlight::tasks
