// What the Python package found by comparing a program with the module that it was exported from.
#pragma once

#include "compiler/import/aten/program.h"
#include "support/json_value.h"

namespace rushlight::pt2 {

/// Reads the member "rushlight" of the graph module's custom metadata, if it has one.
/// `Findings` in python/rushlight/_comparison.py writes it. The program's inputs must be known.
void read_findings(JsonValue graph_module, aten::Program& program);

}  // namespace rushlight::pt2
