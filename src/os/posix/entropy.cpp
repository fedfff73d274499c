#include "os/entropy.h"

#include <cstdlib>

#include <unistd.h>

namespace rushlight::os {

Result<uint64_t> default_seed() {
  uint64_t seed = 0;
#ifdef __ANDROID__
  arc4random_buf(&seed, sizeof seed);  // getentropy needs API level 28.
#else
  if (getentropy(&seed, sizeof seed) != 0)
    return Status(ErrorCode::kIo, "the system gives no random numbers; pass a seed");
#endif
  return seed;
}

}  // namespace rushlight::os
