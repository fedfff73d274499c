#pragma once

#include "rushlight/status.h"

namespace rushlight {

/// A seed for a session that is given none. The build picks entropy_os.cpp or entropy_none.cpp.
Result<uint64_t> default_seed();

}  // namespace rushlight
