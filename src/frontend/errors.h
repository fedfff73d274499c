#pragma once

#include <stdexcept>

#include "support/error.h"

namespace rushlight {

/// The command line itself is wrong. The program exits with 2, and not with 1.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace rushlight
