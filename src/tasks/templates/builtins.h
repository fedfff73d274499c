// The filters, tests, methods and functions that a template may use.
#pragma once

#include <map>

#include "tasks/templates/value.h"

namespace rushlight::tasks::jinja {

/// Its first parameter is the value that is filtered or tested, or whose method it is.
using Builtin = Value (*)(const Value&, const Arguments&);
using Builtins = std::map<std::string_view, Builtin>;

/// Each throws if there is none of that name.
Value apply_filter(std::string_view name, const Value& value, const Arguments& arguments);
bool passes_test(std::string_view name, const Value& value, const Arguments& arguments);

bool has_filter(std::string_view name);
bool has_test(std::string_view name);
/// Those of the filters that go through a list.
const Builtins& sequence_filters();

/// The bound method, if Python's type has one of that name. One that would change the value is
/// undefined, as in Jinja's sandbox.
std::optional<Value> method_of(const Value& value, std::string_view name);
/// Whether it is a method of Python's that throws here when it is called.
bool is_unsupported_method(std::string_view name);

/// A global function such as `range`, or an undefined value.
Value function_named(std::string_view name);
/// The dict that `dict(...)` and `namespace(...)` make of their arguments.
Value dict_of(const Arguments& arguments);

}  // namespace rushlight::tasks::jinja
