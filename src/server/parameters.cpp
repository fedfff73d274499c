#include "server/parameters.h"

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <fmt/core.h>

#include "server/api_error.h"

namespace rushlight::server {

Parameters::Parameters(JsonValue object, std::string path)
    : object_(object), path_(std::move(path)) {
  if (object.kind() == JsonValue::Kind::kObject) return;
  if (path_.empty()) throw ApiError(HttpStatus::kBadRequest, "expected a JSON object as the body");
  refuse(path_, "expected an object");
}

std::string Parameters::path_of(std::string_view name) const {
  return path_.empty() ? std::string(name) : fmt::format("{}.{}", path_, name);
}

void Parameters::reject(std::string_view name, std::string_view problem) const {
  refuse(path_of(name), problem);
}

std::optional<JsonValue> Parameters::find(std::string_view name) {
  known_.push_back(name);
  return object_.find(name);
}

JsonValue Parameters::get(std::string_view name) {
  const std::optional<JsonValue> member = find(name);
  if (!member) reject(name, "it is required");
  return *member;
}

template <class T>
std::optional<T> Parameters::find(std::string_view name) {
  using enum JsonValue::Kind;
  const std::optional<JsonValue> member = find(name);
  if (!member) return std::nullopt;
  const JsonValue::Kind kind = member->kind();
  if constexpr (std::is_same_v<T, bool>) {
    if (kind != kBoolean) reject(name, "expected true or false");
    return member->boolean();
  } else if constexpr (std::is_same_v<T, int64_t>) {
    if (kind != kInteger) reject(name, "expected an integer");
    return member->integer();
  } else if constexpr (std::is_same_v<T, double>) {
    if (kind != kInteger && kind != kReal) reject(name, "expected a number");
    return member->real();
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    if (kind != kString) reject(name, "expected a string");
    return member->string();
  } else {
    return Parameters(*member, path_of(name));
  }
}

template std::optional<bool> Parameters::find(std::string_view);
template std::optional<int64_t> Parameters::find(std::string_view);
template std::optional<double> Parameters::find(std::string_view);
template std::optional<std::string_view> Parameters::find(std::string_view);
template std::optional<Parameters> Parameters::find(std::string_view);

void Parameters::for_each(std::string_view name, const std::function<void(Parameters&)>& read) {
  const std::optional<JsonValue> list = find(name);
  if (!list) return;
  if (list->kind() != JsonValue::Kind::kArray) reject(name, "expected an array");
  size_t index = 0;
  for (const JsonValue item : *list) {
    Parameters members(item, fmt::format("{}[{}]", path_of(name), index++));
    read(members);
    members.refuse_the_rest();
  }
}

void Parameters::ignore(std::initializer_list<std::string_view> names) {
  known_.insert(known_.end(), names);
}

void Parameters::allow_only(std::string_view name, std::string_view neutral) {
  const std::optional<JsonValue> member = find(name);
  if (!member) return;
  const bool is_real = member->kind() == JsonValue::Kind::kReal;
  if ((is_real ? fmt::format("{}", member->real()) : member->dump()) != neutral)
    reject(name, fmt::format("only {} is supported", neutral));
}

void Parameters::refuse_the_rest() const {
  for (const JsonValue member : object_) {
    if (member.kind() != JsonValue::Kind::kNull && std::ranges::count(known_, member.key()) == 0)
      reject(member.key(), "this parameter is not supported");
  }
}

std::vector<JsonValue> one_or_more(JsonValue value, size_t most) {
  if (value.kind() != JsonValue::Kind::kArray) return {value};
  if (value.size() == 0 || value.size() > most)
    refuse(value.key(), fmt::format("expected from 1 to {} items, found {}", most, value.size()));
  std::vector<JsonValue> items;
  for (const JsonValue item : value) items.push_back(item);
  return items;
}

}  // namespace rushlight::server
