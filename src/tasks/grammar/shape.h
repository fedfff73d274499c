// Multiplies out $ref, allOf, anyOf and oneOf.
#pragma once

#include "tasks/grammar/schema.h"

namespace rushlight::tasks {

/// One way to fit some schemas, with a branch taken at each choice.
struct Shape {
  /// Only their own keywords remain to be met.
  Conjunction parts;
  unsigned types = json_type::kAny;
  /// Those that all enums have, if there is one.
  std::optional<Constants> constants;

  Conjunction item(size_t index) const;
  Conjunction property(std::string_view name) const;
  /// Those of the parts that have this keyword.
  Conjunction all(const Schema* Schema::* keyword) const;
  CountRange range(CountRange Schema::* keyword) const;
};

/// `grammar` counts the steps. Throws Error for a oneOf whose branches may overlap.
std::vector<Shape> shapes_of(const Conjunction& schemas, Grammar& grammar);

}  // namespace rushlight::tasks
