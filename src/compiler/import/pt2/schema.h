// Reads the parts of a program's JSON, which follows PyTorch's export schema.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "compiler/import/aten/program.h"
#include "compiler/import/pt2/signature.h"
#include "rushlight/error.h"
#include "support/json_value.h"

namespace rushlight::pt2 {

/// The schema's number for torch.strided.
inline constexpr int64_t kStridedLayout = 7;

/// Calls `parse` on text from `json`, and adds that value's path to any Error.
auto parse_at(JsonValue json, const auto& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    json.reject(error.what());
  }
}

/// Reads a `Graph` record.
aten::Graph read_graph(JsonValue graph);

/// Reads `range_constraints` as bounds to enforce. `program` must have its graph and inputs.
///
/// PyTorch traces as if no size were 0 or 1, and so records a minimum of 2 where the user set
/// none. It does not enforce that minimum, and here it becomes 1. A bound on a derived size, such
/// as `2*s0 + 1`, becomes a bound on its symbol.
std::map<std::string, aten::SymbolRange> read_ranges(JsonValue range_constraints,
                                                     const aten::Program& program);

/// Reads `guards_code`, giving each guard once.
///
/// All are to be enforced, as PyTorch does. It omits those that follow from input sizes being at
/// least 2, so they do not rule out size 1. Some that remain, such as `x.shape[0] // 2 != 1`, come
/// only from its reasoning about strides, but a branch in the model leaves the very same text.
std::vector<aten::Guard> read_guards(JsonValue guards_code, const Parameters& parameters);

/// Reads the member "rushlight" of the graph module's custom metadata, if it has one.
/// `Findings` in python/rushlight/_comparison.py writes it. The program's inputs must be known.
void read_findings(JsonValue graph_module, aten::Program& program);

}  // namespace rushlight::pt2
