#pragma once

#include "format/schema.h"
#include "rushlight/status.h"

namespace rushlight::gpu {

/// Checks every index in a loaded program's device, which firmware has no need to.
Status validate(const schema::Program& program);

}  // namespace rushlight::gpu
