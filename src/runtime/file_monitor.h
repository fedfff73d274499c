// What the core asks about a file that another process could write to.
#pragma once

#include "rushlight/program.h"

namespace rushlight {

class FileMonitor {
 public:
  /// Fails unless the file still holds the weights that `program` was loaded with. Otherwise it
  /// gives a version that differs after any write, so what was read between two checks is right if
  /// both give the same version. Any thread may call it.
  virtual Result<uint64_t> check(const Program& program) = 0;

 protected:
  ~FileMonitor() = default;
};

}  // namespace rushlight
