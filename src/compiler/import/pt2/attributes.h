// Loads a program's parameters, buffers and tensor constants.
#pragma once

#include <span>

#include "compiler/import/aten/program.h"
#include "compiler/import/pt2/layout.h"
#include "compiler/import/pt2/signature.h"

namespace rushlight::pt2 {

/// Sets the attributes of `program`, which must have its graph and mutations. One that cannot be
/// loaded is an error if the graph uses it; otherwise it is removed from the graph's inputs.
void load_attributes(const ZipArchive& zip, const ProgramLayout& layout,
                     std::span<const AttributeSpec> specs, aten::Program& program);

}  // namespace rushlight::pt2
