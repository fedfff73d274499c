#pragma once

#include <vector>

#include "compiler/import/pt2/signature.h"
#include "rushlight/shared.h"

namespace rushlight::pt2 {

/// One tensor for each input, from the pickled `(args, kwargs)` that the program was exported with.
/// Throws Error.
std::vector<SharedTensor> read_sample_inputs(const SharedBytes& saved,
                                             const Parameters& parameters);

}  // namespace rushlight::pt2
