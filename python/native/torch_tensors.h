// Reads and makes torch tensors through the table of C functions that DLPack defines. That takes a
// fraction of the time of their Python attributes, and needs neither torch's headers nor its
// library.
#pragma once

#include <nanobind/ndarray.h>

#include "bindings.h"
#include "rushlight/shared.h"

namespace rushlight::python {

nb::dlpack::dtype dlpack_dtype(DType dtype);

/// All of it requires the GIL.
class TorchTensors {
 public:
  /// Null until torch is imported, and for a version that lacks the table.
  static const TorchTensors* find();

  /// Fills in `view`, if `object` is a torch.Tensor, of no subclass, whose elements are of `dtype`
  /// and lie in the CPU's memory as they are.
  bool read(nb::handle object, DType dtype, TensorView& view) const;
  nb::object wrap(SharedTensor tensor) const;

 private:
  struct Table;

  // These are never released, as the module may outlive the interpreter.
  nb::handle class_;
  nb::handle is_negated_;
  const Table* table_ = nullptr;
};

}  // namespace rushlight::python
