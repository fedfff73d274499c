// Python's operators, and lookups as Jinja's sandbox does them.
#pragma once

#include "tasks/templates/value.h"

namespace rushlight::tasks::jinja {

/// `sign` is such as "+", "<=" or "in".
Value operate(std::string_view sign, const Value& left, const Value& right);
bool contains(const Value& whole, const Value& part);

/// `value.name`, where a method comes before a member of that name.
Value attribute_of(const Value& value, std::string_view name);
/// `value[key]`, where a member comes before a method of that name.
Value item_of(const Value& value, const Value& key);
Value slice_of(const Value& value, const Value& start, const Value& stop, const Value& step);

/// The items as strings, with `separator` between them.
Value joined(std::span<const Value> items, const Text& separator);
/// A dict's items, as tuples.
Values pairs_of(const Value& dict);

}  // namespace rushlight::tasks::jinja
