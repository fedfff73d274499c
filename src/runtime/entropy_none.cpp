#include "runtime/entropy.h"

namespace rushlight {

// Only the firmware knows whether its board has a source of noise.
Result<uint64_t> default_seed() { return uint64_t{0}; }

}  // namespace rushlight
