#include "kernels.h"

#include <algorithm>
#include <utility>

#include <nanobind/stl/string.h>

#include "outputs.h"
#include "support/tensors.h"

namespace rushlight::python {
namespace {

// It gets copies, since it may keep what it is given.
void call_function(const nb::object& function, const CustomCall& call) {
  const auto pair_of = [](const SharedTensor& tensor) {
    return nb::make_tuple(to_numpy(tensor), to_str(name_of(tensor.view.dtype)));
  };
  nb::list inputs;
  nb::list outputs;
  nb::list integers;
  nb::list reals;
  std::vector<SharedTensor> results;
  for (const TensorView& input : call.inputs) inputs.append(pair_of(copy_of(input)));
  for (const TensorView& output : call.outputs)
    outputs.append(pair_of(results.emplace_back(allocate_tensor(output.dtype, output.shape()))));
  for (const int64_t integer : call.integers) integers.append(integer);
  for (const double real : call.reals) reals.append(real);
  function(to_str(call.arguments), inputs, integers, reals, outputs);
  for (size_t i = 0; i < results.size(); ++i)
    std::ranges::copy(bytes_of(results[i].view), bytes_of(call.outputs[i]).begin());
}

}  // namespace

Kernels::Kernels(const nb::dict& functions) {
  for (const auto [name, function] : functions) {
    entries_.push_back({this, nb::cast<std::string>(name), nb::borrow(function)});
    ops_.push_back({entries_.back().name, run, &entries_.back()});
  }
}

void Kernels::rethrow() {
  if (raised_) std::rethrow_exception(std::exchange(raised_, nullptr));
}

// No exception may pass through the runtime.
Status Kernels::run(void* entry, const CustomCall& call) {
  const auto& [owner, name, function] = *static_cast<Entry*>(entry);
  const nb::gil_scoped_acquire locked;
  try {
    call_function(function, call);
  } catch (...) {
    owner->raised_ = std::current_exception();
  }
  return owner->raised_ ? Status(ErrorCode::kCheckFailed, "its kernel raised an exception")
                        : Status();
}

}  // namespace rushlight::python
