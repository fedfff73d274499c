#include "tasks/templates/value.h"

#include <algorithm>
#include <map>
#include <set>

#include "support/error.h"

namespace rushlight::tasks::jinja {
namespace {

// What the allocator and a shared pointer take for each payload.
constexpr size_t kOverheadBytes = 64;

}  // namespace

struct Value::String {
  Text text;
  size_t characters = count_characters(text.view());
  Charge charge{sizeof(String) + kOverheadBytes};
};

struct Value::Container {
  std::optional<size_t> place_of(std::string_view key) const {
    spend(1 + key.size() / 16);
    const auto found = places.find(key);
    return found == places.end() ? std::nullopt : std::optional(found->second);
  }
  std::optional<size_t> place_of(const Value& key) const {
    if (key.is(Kind::kString)) return place_of(key.view());
    for (size_t i = 0; i < items.size(); ++i) {
      if (is_equal(items[i], key)) return i;
    }
    return std::nullopt;
  }

  Values items;
  Values values;
  std::map<std::string_view, size_t> places;  // Of the keys that are strings.
  mutable size_t taken = 0;                   // From a generator.
  Charge charge{sizeof(Container) + kOverheadBytes};
};

Value Value::none(Origin origin) { return {Kind::kNone, origin}; }

Value Value::of_boolean(bool value, Origin origin) {
  Value result(Kind::kBoolean, origin);
  result.integer_ = value ? 1 : 0;
  return result;
}

Value Value::of_integer(int64_t value, Origin origin) {
  Value result(Kind::kInteger, origin);
  result.integer_ = value;
  return result;
}

Value Value::of_real(double value, Origin origin) {
  Value result(Kind::kReal, origin);
  result.real_ = value;
  return result;
}

Value Value::of_text(Text text, bool is_safe) {
  Value result(Kind::kString, Origin::kTemplate);
  result.is_safe_ = is_safe;
  result.payload_ = std::make_shared<String>(String{std::move(text)});
  return result;
}

Value Value::of_string(std::string_view bytes, Origin origin) {
  return of_text(Text(bytes, origin));
}

void Value::hold(const Value& part) {
  if (part.depth_ >= kMaxValueDepth) fail("a value is nested more than {} deep", kMaxValueDepth);
  depth_ = std::max<uint8_t>(depth_, part.depth_ + 1);
}

Value Value::of_items(Values items, Kind kind, Origin origin) {
  if (items.size() > kMaxItems) fail("a list has more than {} items", kMaxItems);
  spend(1 + items.size() / 2);
  Value result(kind, origin);
  for (const Value& item : items) result.hold(item);
  auto list = std::make_shared<Container>();
  list->charge.grow(items.capacity() * sizeof(Value));
  list->items = std::move(items);
  result.payload_ = std::move(list);
  return result;
}

Value Value::of_members(const Values& members, Origin origin) {
  Value result(Kind::kDict, origin);
  auto dict = std::make_shared<Container>();
  dict->charge.grow(members.size() * (sizeof(Value) + kOverheadBytes));
  for (size_t i = 0; i + 1 < members.size(); i += 2) {
    const Value& key = members[i];
    result.hold(key);
    result.hold(members[i + 1]);
    if (const std::optional<size_t> place = dict->place_of(key)) {
      dict->values[*place] = members[i + 1];
      continue;
    }
    if (key.is(Kind::kString)) dict->places.emplace(key.view(), dict->items.size());
    dict->items.push_back(key);
    dict->values.push_back(members[i + 1]);
  }
  result.payload_ = std::move(dict);
  return result;
}

Value Value::of_object(std::shared_ptr<Object> object, const Value& held) {
  Value result(Kind::kObject, Origin::kTemplate);
  result.hold(held);
  result.payload_ = std::move(object);
  return result;
}

Value Value::of_object(std::shared_ptr<Object> object) { return of_object(std::move(object), {}); }

Value Value::of_json(JsonValue json, Origin origin) {
  using enum JsonValue::Kind;
  switch (json.kind()) {
    case kNull: return none(origin);
    case kBoolean: return of_boolean(json.boolean(), origin);
    case kInteger: return of_integer(json.integer(), origin);
    case kReal: return of_real(json.real(), origin);
    case kString: return of_string(json.string(), origin);
    case kArray:
    case kObject: break;
  }
  Values parts;
  for (const JsonValue child : json) {
    if (json.kind() == kObject) parts.push_back(of_string(child.key(), origin));
    parts.push_back(of_json(child, origin));
  }
  return json.kind() == kObject ? of_members(parts, origin)
                                : of_items(std::move(parts), Kind::kList, origin);
}

std::string_view Value::description() const {
  constexpr std::array<std::string_view, 13> kNames = {
      "an undefined value", "none",   "a boolean", "an integer", "a float",
      "a string",           "a list", "a tuple",   "a range",    "a view of a dict",
      "a generator",        "a dict", "an object"};
  return kNames[static_cast<size_t>(kind_)];
}

void Value::reject(std::string_view expected) const {
  fail("expected {}, found {}", expected, description());
}

Origin Value::origin() const { return is(Kind::kString) ? text().origin() : origin_; }

bool Value::is_true() const {
  if (!is_given()) return false;
  if (is_number()) return real() != 0;
  return is(Kind::kGenerator) || is(Kind::kObject) || length() > 0;
}

int64_t Value::integer() const {
  if (!is_whole()) reject("an integer");
  return integer_;
}

double Value::real() const {
  if (!is_number()) reject("a number");
  return is_whole() ? static_cast<double>(integer_) : real_;
}

const Text& Value::text() const {
  if (!is(Kind::kString)) reject("a string");
  return static_cast<const String*>(payload_.get())->text;
}

std::optional<std::string_view> Value::view_if_given() const {
  return is_given() ? std::optional(view()) : std::nullopt;
}

Object& Value::object() const {
  if (!is(Kind::kObject)) reject("a function or a namespace");
  return *static_cast<Object*>(payload_.get());
}

const Value::Container& Value::container() const {
  if (kind_ < Kind::kList || kind_ > Kind::kDict) reject("a list or a dict");
  return *static_cast<const Container*>(payload_.get());
}

size_t Value::length() const {
  if (!is_defined()) return 0;
  if (is(Kind::kString)) return static_cast<const String*>(payload_.get())->characters;
  if (is(Kind::kGenerator)) reject("a value that has a length");
  return items().size();
}

std::span<const Value> Value::items() const { return container().items; }

std::span<const Value> Value::values() const {
  if (!is(Kind::kDict)) reject("a dict");
  return container().values;
}

const Value* Value::find(const Value& key) const {
  const std::optional<size_t> place = container().place_of(key);
  return place ? &values()[*place] : nullptr;
}

const Value* Value::find(std::string_view key) const {
  const std::optional<size_t> place = container().place_of(key);
  return place ? &values()[*place] : nullptr;
}

Value Value::iterated(size_t most) const {
  if (!is_iterable()) reject("a value to loop over");
  Values parts;
  if (is(Kind::kString)) {
    for_each_character(view(), [&](char32_t /*code*/, Range range) {
      if (parts.size() < most) parts.push_back(of_text(text().part(range.begin, range.end)));
    });
  } else if (is(Kind::kGenerator)) {
    const std::span<const Value> left = items().subspan(container().taken);
    parts.assign(left.data(), left.data() + std::min(most, left.size()));
    container().taken += parts.size();
  } else if (is_defined()) {
    return *this;
  }
  return of_items(std::move(parts));
}

bool Value::is_same(const Value& other) const {
  if (kind_ != other.kind_ || !is_defined()) return false;
  return is_number() ? is_equal(*this, other) : payload_ == other.payload_;
}

void Arguments::bind(std::span<const Parameter> parameters, std::span<Value> bound) const {
  if (positional.size() > parameters.size())
    fail("expected at most {} arguments, found {}", parameters.size(), positional.size());
  for (size_t i = 0; i < parameters.size(); ++i)
    bound[i] = i < positional.size() ? positional[i] : parameters[i].otherwise;
  const std::span<const Parameter> rest = parameters.subspan(positional.size());
  for (const auto& [name, value] : keywords) {
    spend(rest.size());
    const auto found = std::ranges::find(rest, name, &Parameter::name);
    if (found == rest.end()) fail("the argument '{}' is not expected", name);
    bound[positional.size() + (found - rest.begin())] = value;
  }
}

void Object::assign(std::string_view name, const Value& /*value*/) {
  fail("cannot set '{}' of what is not a namespace", name);
}

Value Object::call(const Arguments& /*arguments*/) { fail("cannot call what is not a function"); }

bool is_equal(const Value& left, const Value& right) {
  using enum Value::Kind;
  spend();
  if (left.is_whole() && right.is_whole()) return left.integer() == right.integer();
  if (left.is_number() && right.is_number()) return left.real() == right.real();
  if (left.kind() != right.kind()) return false;
  if (!left.is_given()) return true;
  if (left.is(kGenerator) || left.is(kObject)) return left.is_same(right);
  if (left.length() != right.length()) return false;
  if (left.is(kString)) {
    spend_on_bytes(left.view().size());
    return left.view() == right.view();
  }
  if (left.is(kView)) fail("comparing views of dicts is not supported");
  if (!left.is(kDict)) return std::ranges::equal(left.items(), right.items(), is_equal);
  return std::ranges::equal(left.items(), left.values(), [&](const Value& key, const Value& value) {
    const Value* other = right.find(key);
    return other != nullptr && is_equal(value, *other);
  });
}

bool is_less(const Value& left, const Value& right) {
  spend();
  if (left.is_whole() && right.is_whole()) return left.integer() < right.integer();
  if (left.is_number() && right.is_number()) return left.real() < right.real();
  if (left.kind() != right.kind() || !(left.is(Value::Kind::kString) || left.is_indexed()))
    fail("cannot order {} and {}", left.description(), right.description());
  if (left.is(Value::Kind::kString)) {
    spend_on_bytes(left.view().size());
    return left.view() < right.view();
  }
  const std::span<const Value> ours = left.items();
  const std::span<const Value> theirs = right.items();
  const auto [one, other] = std::ranges::mismatch(ours, theirs, is_equal);
  return other != theirs.end() && (one == ours.end() || is_less(*one, *other));
}

// A tree stays sound where the order is not a strict one, as with NaN.
std::vector<size_t> sorted_order(std::span<const Value> keys, bool is_reversed) {
  const auto precedes = [&](size_t a, size_t b) {
    return is_reversed ? is_less(keys[b], keys[a]) : is_less(keys[a], keys[b]);
  };
  std::multiset<size_t, decltype(precedes)> places(precedes);
  for (size_t i = 0; i < keys.size(); ++i) places.insert(i);
  return {places.begin(), places.end()};
}

}  // namespace rushlight::tasks::jinja
