#pragma once

#include <span>
#include <vector>

#include "bindings.h"
#include "rushlight/program.h"

namespace rushlight::python {

/// Views of a call's inputs, which keep an array from being resized while they last.
class Inputs {
 public:
  Inputs(const MethodInfo& method, const nb::list& objects);

  std::span<const TensorView> views() const { return views_; }

 private:
  struct Buffers {
    std::vector<Py_buffer> held;

    ~Buffers() {
      for (Py_buffer& buffer : held) PyBuffer_Release(&buffer);
    }
  };

  void view_buffer(nb::handle array, const InputInfo& input, TensorView& view);

  std::vector<TensorView> views_;
  Buffers buffers_;
};

/// The call structure; each input's name, dtype and whether it is mutated; and the outputs' dtypes.
nb::tuple signature_of(const MethodInfo& method);

}  // namespace rushlight::python
