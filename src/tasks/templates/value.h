// The Python values that a template works on. All but an Object are immutable, and cheap to copy.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "support/json_value.h"
#include "tasks/templates/text.h"

namespace rushlight::tasks::jinja {

class Object;
class Value;
using Values = std::vector<Value>;

/// Reading one as the wrong kind throws.
class Value {
 public:
  enum class Kind : uint8_t {
    kUndefined,
    kNone,
    kBoolean,
    kInteger,
    kReal,
    kString,
    kList,
    kTuple,
    kRange,
    kView,       ///< A dict's keys, values or items.
    kGenerator,  ///< What filters such as `map` give. It is always true, and is read only once.
    kDict,
    kObject,
  };

  Value() = default;
  static Value none(Origin origin = Origin::kTemplate);
  static Value of_boolean(bool value, Origin origin = Origin::kTemplate);
  static Value of_integer(int64_t value, Origin origin = Origin::kTemplate);
  static Value of_real(double value, Origin origin = Origin::kTemplate);
  /// A safe string is one that `| safe` gave. It escapes what is added to it for HTML.
  static Value of_text(Text text, bool is_safe = false);
  static Value of_string(std::string_view bytes, Origin origin = Origin::kTemplate);
  static Value of_items(Values items, Kind kind = Kind::kList, Origin origin = Origin::kTemplate);
  /// Keys and values take turns. A repeated key keeps its first place and its last value.
  static Value of_members(const Values& members, Origin origin = Origin::kTemplate);
  /// `held` is a value that the object keeps for as long as it lives.
  static Value of_object(std::shared_ptr<Object> object, const Value& held);
  static Value of_object(std::shared_ptr<Object> object);
  static Value of_json(JsonValue json, Origin origin);

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool is_defined() const { return kind_ != Kind::kUndefined; }
  /// For an optional argument: neither undefined nor none.
  bool is_given() const { return kind_ > Kind::kNone; }
  bool is_whole() const { return is(Kind::kBoolean) || is(Kind::kInteger); }
  bool is_number() const { return is_whole() || is(Kind::kReal); }
  bool is_indexed() const { return kind_ >= Kind::kList && kind_ <= Kind::kRange; }
  bool is_iterable() const {
    return !is_defined() || (kind_ >= Kind::kString && kind_ <= Kind::kDict);
  }
  bool is_safe() const { return is_safe_; }
  /// Such as "a list".
  std::string_view description() const;
  /// That of a list or a dict is for its brackets and commas.
  Origin origin() const;

  bool is_true() const;
  int64_t integer() const;
  double real() const;
  const Text& text() const;
  std::string_view view() const { return text().view(); }
  std::optional<std::string_view> view_if_given() const;
  Object& object() const;
  /// Python's `len`.
  size_t length() const;

  /// The items of a list or the like, or the keys of a dict.
  std::span<const Value> items() const;
  /// The values of a dict, in the order of its keys.
  std::span<const Value> values() const;
  /// A dict's value, or null.
  const Value* find(const Value& key) const;
  const Value* find(std::string_view key) const;
  /// What a loop goes through, as a value that has `items`. Takes `most` out of a generator.
  Value iterated(size_t most = SIZE_MAX) const;

  bool is_same(const Value& other) const;
  [[noreturn]] void reject(std::string_view expected) const;

 private:
  struct String;
  struct Container;

  Value(Kind kind, Origin origin) : kind_(kind), origin_(origin) {}
  const Container& container() const;
  void hold(const Value& part);

  Kind kind_ = Kind::kUndefined;
  Origin origin_ = Origin::kTemplate;
  bool is_safe_ = false;
  uint8_t depth_ = 0;  // Bounds the recursion of all that walks it, its destructor included.
  union {
    int64_t integer_ = 0;
    double real_;
  };
  std::shared_ptr<void> payload_;
};

struct Parameter {
  std::string_view name;
  Value otherwise = {};
};

struct Arguments {
  /// The arguments in the order of the parameters. Throws if any is left over.
  template <size_t N>
  std::array<Value, N> bind(const Parameter (&parameters)[N]) const {
    std::array<Value, N> bound;
    bind(parameters, bound);
    return bound;
  }
  void bind(std::span<const Parameter> parameters, std::span<Value> bound) const;
  void expect_none() const { bind({}, {}); }

  Values positional;
  std::vector<std::pair<std::string_view, Value>> keywords;
};

/// A function, a macro, a namespace or a loop.
class Object {
 public:
  virtual ~Object() = default;

  virtual Value attribute(std::string_view /*name*/) { return {}; }
  virtual void assign(std::string_view name, const Value& value);
  virtual bool is_callable() const { return false; }
  virtual Value call(const Arguments& arguments);

 private:
  Charge charge_{128};
};

/// Python's `==`.
bool is_equal(const Value& left, const Value& right);
/// Python's `<`.
bool is_less(const Value& left, const Value& right);
/// The places of the keys as Python's stable `sorted` orders them.
std::vector<size_t> sorted_order(std::span<const Value> keys, bool is_reversed = false);

}  // namespace rushlight::tasks::jinja
