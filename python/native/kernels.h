#pragma once

#include <deque>
#include <exception>
#include <string>
#include <vector>

#include "bindings.h"
#include "rushlight/custom.h"

namespace rushlight::python {

/// Python functions as a model's custom ops. Make and destroy it while holding the GIL.
class Kernels {
 public:
  explicit Kernels(const nb::dict& functions);
  Kernels(const Kernels&) = delete;
  Kernels& operator=(const Kernels&) = delete;

  std::span<const CustomOp> ops() const { return ops_; }
  /// Rethrows the exception that a function raised, if any, and clears it.
  void rethrow();

 private:
  struct Entry {
    Kernels* owner;
    std::string name;
    nb::object function;
  };

  static Status run(void* entry, const CustomCall& call);

  std::deque<Entry> entries_;
  std::vector<CustomOp> ops_;
  std::exception_ptr raised_;
};

}  // namespace rushlight::python
