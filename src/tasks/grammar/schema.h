// JSON Schema (draft 2020-12), read and checked.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "support/json_value.h"
#include "tasks/grammar/grammar.h"

namespace rushlight::tasks {

inline constexpr size_t kMaxSchemaBytes = 1 << 20;

/// Bits, of which a schema's "number" has both kInteger and kFraction.
namespace json_type {
inline constexpr unsigned kNull = 1, kBoolean = 2, kInteger = 4, kFraction = 8, kString = 16,
                          kArray = 32, kObject = 64, kAny = 127;
}  // namespace json_type

struct NumberBound {
  JsonValue value;
  bool is_upper;
  bool is_exclusive;
};

struct CountRange {
  uint32_t least = 0;
  uint32_t most = kUnbounded;
};

/// The values of an enum with their types. Equal values have the same text.
using Constants = std::map<std::string, unsigned>;

struct Schema;
/// A value must fit all of them.
using Conjunction = std::vector<const Schema*>;

struct Schema {
  struct Choice {
    std::vector<const Schema*> branches;
    bool is_exclusive;  ///< oneOf, and not anyOf.
  };

  JsonValue source;
  size_t number = 0;  ///< In the order of reading.
  unsigned types = json_type::kAny;
  std::vector<Constants> enums;
  Conjunction all_of;  ///< With the target of $ref.
  std::vector<Choice> choices;

  std::vector<NumberBound> bounds;
  uint32_t multiple_of = 0;

  CountRange length;
  std::optional<std::string_view> pattern;
  std::optional<std::string_view> format;

  CountRange item_count;
  std::vector<const Schema*> prefix_items;
  const Schema* items = nullptr;

  /// The keys of `properties`, in their order.
  std::optional<std::vector<std::string_view>> names;
  std::map<std::string_view, const Schema*> properties;
  std::vector<std::string_view> required;
  const Schema* additional_properties = nullptr;
  const Schema* property_names = nullptr;
};

/// Owns the schemas that it reads, whose documents must outlive it.
class SchemaReader {
 public:
  /// References are relative to `root`. Throws Error for a keyword that is not supported.
  const Schema& read(JsonValue root);

 private:
  void add_constant(JsonValue value, Constants& constants);
  const Schema* schema_at(JsonValue value);
  std::vector<const Schema*> schemas_in(JsonValue list);
  JsonValue resolve(JsonValue reference, JsonValue root);
  void read_keyword(Schema& schema, JsonValue value, JsonValue root);
  int height_of(const Schema& schema, int level);

  std::deque<Schema> schemas_;
  std::map<const JsonValue::Entry*, const Schema*> by_place_;
  std::map<const JsonValue::Entry*, std::map<std::string, JsonValue>> children_;
  std::map<const Schema*, int> heights_;
  size_t constant_bytes_ = 0;
};

}  // namespace rushlight::tasks
