#pragma once

#include <span>
#include <vector>

#include "bindings.h"
#include "rushlight/program.h"
#include "rushlight/shared.h"

namespace rushlight::python {

/// An array over a row-major tensor's memory. bfloat16 comes as its bits, in int16.
nb::object to_numpy(SharedTensor tensor);

/// The results of one call, which are to belong to the caller. Those whose sizes are fixed get
/// their memory beforehand, so that kernels write straight to it. The others are copied.
class Outputs {
 public:
  explicit Outputs(const MethodInfo& method);

  /// For Session::run.
  std::span<const std::span<std::byte>> buffers() const { return buffers_; }
  /// Takes the session's outputs after the call. It needs no GIL.
  void collect(std::span<const TensorView> results);
  /// Gives the results away, each as `wrap(tensor)` has it.
  nb::list release(const auto& wrap) {
    nb::list all;
    for (SharedTensor& tensor : tensors_) all.append(wrap(std::move(tensor)));
    return all;
  }

 private:
  std::vector<SharedTensor> tensors_;
  std::vector<std::span<std::byte>> buffers_;
};

}  // namespace rushlight::python
