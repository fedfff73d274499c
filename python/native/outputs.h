#pragma once

#include "bindings.h"
#include "rushlight/shared.h"

namespace rushlight::python {

/// An array over a row-major tensor's memory. bfloat16 comes as its bits, in int16.
nb::object to_numpy(SharedTensor tensor);

}  // namespace rushlight::python
