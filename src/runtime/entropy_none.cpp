#include "os/entropy.h"

namespace rushlight::os {

// Only the firmware knows whether its board has a source of noise. A browser passes a seed.
Result<uint64_t> default_seed() { return uint64_t{0}; }

}  // namespace rushlight::os
