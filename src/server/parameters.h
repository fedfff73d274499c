#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/json_value.h"

namespace rushlight::server {

/// The members of an object in a request. It notes which were asked for, so that `refuse_the_rest`
/// can name any other. A null member counts as absent. Failures throw ApiError.
class Parameters {
 public:
  /// `path` names the object in messages, and is empty for the request itself.
  explicit Parameters(JsonValue object, std::string path = {});

  std::optional<JsonValue> find(std::string_view name);
  JsonValue get(std::string_view name);

  /// `T` is bool, int64_t, double, std::string_view, or Parameters for an object.
  template <class T>
  std::optional<T> find(std::string_view name);
  template <class T>
  T get(std::string_view name) {
    get(name);
    return *find<T>(name);
  }
  /// Calls `read` for each object in an array, if there is one, and refuses what that leaves.
  void for_each(std::string_view name, const std::function<void(Parameters&)>& read);

  /// For those that cannot change the answer.
  void ignore(std::initializer_list<std::string_view> names);
  /// For one that is not supported, but that clients send with the value that has no effect.
  /// `neutral` is that value, as JSON.
  void allow_only(std::string_view name, std::string_view neutral);
  void refuse_the_rest() const;

  [[noreturn]] void reject(std::string_view name, std::string_view problem) const;
  JsonValue value() const { return object_; }

 private:
  std::string path_of(std::string_view name) const;

  JsonValue object_;
  std::string path_;
  std::vector<std::string_view> known_;
};

/// The items of an array, or any other value alone. Refuses none, or more than `most`.
std::vector<JsonValue> one_or_more(JsonValue value, size_t most);

}  // namespace rushlight::server
