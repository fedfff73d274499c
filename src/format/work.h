// A call's multiply-adds and bytes, whichever algorithm it uses. The profile measures kernels
// against this, and the partitioner weighs devices by it.
#pragma once

#include <string_view>

#include "format/operands.h"

namespace rushlight {

struct Work {
  // Multiply-adds, by direct methods.
  double float_products = 0;
  double integer_products = 0;
  /// Read and written, counting each element once.
  double bytes = 0;

  double products() const { return float_products + integer_products; }
  Work& operator+=(const Work& other);
};

/// Only the call's tensors matter. An op of another name is taken to touch all of each tensor.
Work work_of(std::string_view op, const Record& call);

}  // namespace rushlight
