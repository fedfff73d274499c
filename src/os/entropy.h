#pragma once

#include "rushlight/status.h"

namespace rushlight::os {

/// A seed for a session that is given none. With no system, see runtime/entropy_none.cpp.
Result<uint64_t> default_seed();

}  // namespace rushlight::os
