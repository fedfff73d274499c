#include "bindings.h"

namespace rushlight::python {

void bind_images(nb::module_& /*module*/) {}

}  // namespace rushlight::python
