// What a graph's inputs and outputs stand for, and how the module was called.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/import/aten/program.h"
#include "compiler/import/aten/tree_spec.h"
#include "support/json_value.h"

namespace rushlight::pt2 {

using aten::TreeSpec;

/// A graph input that the caller does not supply.
struct AttributeSpec {
  /// A token orders side effects, and has no payload.
  enum class Kind : uint8_t { kWeight, kConstant, kCustomObject, kToken };

  Kind kind = Kind::kWeight;
  std::string value_name;
  std::string qualified_name;
};

/// The arguments of `forward`.
struct Parameters {
  TreeSpec args;
  TreeSpec kwargs;
  /// One for each of `args`, or empty. The items of `*rest` are called "rest_0", "rest_1"...
  std::vector<std::string> arg_names;
  /// For each leaf of `args` and `kwargs`, its graph input; none if it was frozen at export.
  std::vector<std::optional<aten::UserInput>> leaves;
};

struct Signature {
  std::vector<AttributeSpec> attributes;
  Parameters parameters;
};

/// Also sets the inputs, outputs, mutations and call structure of `program`.
Signature read_signature(JsonValue graph_module, aten::Program& program);

}  // namespace rushlight::pt2
