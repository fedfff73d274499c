// Reads the archives that torch.export.save writes.
#pragma once

#include <vector>

#include "compiler/import/aten/program.h"

namespace rushlight::pt2 {

/// The programs in an archive, sorted by name. Weights are views of `archive`, not copies.
/// Throws Error; the caller adds the file's name to the message.
std::vector<aten::Program> read(const SharedBytes& archive);

}  // namespace rushlight::pt2
