// Reads the `Graph` record of PyTorch's export schema.
#pragma once

#include <cstdint>

#include "compiler/import/aten/program.h"
#include "support/json_value.h"

namespace rushlight::pt2 {

/// The schema's number for torch.strided.
inline constexpr int64_t kStridedLayout = 7;

aten::Graph read_graph(JsonValue graph);

}  // namespace rushlight::pt2
