// Reads the `Graph` record of PyTorch's export schema.
#pragma once

#include <cstdint>

#include "compiler/import/aten/program.h"
#include "compiler/import/pt2/json.h"

namespace rushlight::pt2 {

/// The schema's number for torch.strided.
inline constexpr int64_t kStridedLayout = 7;

aten::Graph read_graph(Json graph);

}  // namespace rushlight::pt2
