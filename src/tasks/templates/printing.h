// Values as text, spelled as Python spells them.
#pragma once

#include "tasks/templates/value.h"

namespace rushlight::tasks::jinja {

/// Appends Python's `str` of the value. An undefined one has no text.
void print(const Value& value, Text& out);
/// The same as a value, which for a string is itself.
Value printed(const Value& value);

/// transformers' `tojson`, whose arguments are those of `json.dumps`.
Value to_json(const Value& value, const Arguments& arguments);

/// `str.format`, for fields that have no conversion and no format of their own.
Value formatted(const Text& format, const Arguments& arguments);
/// `format % values`, for `%s` and `%d`.
Value interpolated(const Text& format, std::span<const Value> values);

}  // namespace rushlight::tasks::jinja
