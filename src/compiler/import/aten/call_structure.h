// Writes the JSON of a method's call structure, which docs/format.md describes.
#pragma once

#include <span>
#include <string>

#include "compiler/import/aten/tree_spec.h"

namespace rushlight::aten {

// The leaves. `value` is JSON.
std::string literal_json(std::string_view value);
std::string variable_json(bool is_tensor, size_t index);

/// Says in `structure` that the tensor input `index` must have its dimensions in this order in
/// memory, outermost first, with or without gaps.
void fix_layout(std::string& structure, size_t index, std::span<const int> order, bool is_dense);

/// Whether it is a tuple of arguments and a dict of keyword arguments.
bool is_args_and_kwargs(const TreeSpec& arguments);

/// `inputs` and `outputs` have a leaf for each of the two trees', and `arg_names` a name for each
/// positional argument.
std::string call_structure(const TreeSpec& arguments, std::span<const std::string> arg_names,
                           std::span<const std::string> inputs, const TreeSpec& result,
                           std::span<const std::string> outputs);

}  // namespace rushlight::aten
