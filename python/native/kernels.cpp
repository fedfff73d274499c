#include "kernels.h"

#include <algorithm>
#include <utility>

#include <nanobind/stl/string.h>

#include "base/half.h"
#include "outputs.h"
#include "support/bytes.h"
#include "support/error.h"
#include "support/tensors.h"

namespace rushlight::python {
namespace {

// NumPy has no bfloat16, so a function gets the same values in float32.
SharedTensor argument_for(const TensorView& input) {
  if (input.dtype != DType::kBF16) return copy_of(input);
  SharedTensor wide = allocate_tensor(DType::kF32, input.shape());
  std::ranges::transform(std::span(input.as<uint16_t>(), input.element_count()),
                         wide.view.as<float>(), bf16_to_float);
  return wide;
}

bool is_unchanged(const TensorView& argument, const TensorView& input) {
  if (input.dtype != DType::kBF16) return text_of(bytes_of(argument)) == text_of(bytes_of(input));
  const auto count = static_cast<size_t>(input.element_count());
  return std::ranges::equal(std::span(argument.as<uint32_t>(), count),
                            std::span(input.as<uint16_t>(), count), {}, {},
                            [](uint32_t bits) { return bits << 16; });
}

// The function gets copies, because it may keep its arguments after the call.
void call_function(std::string_view name, const nb::object& function, const CustomCall& call) {
  nb::list inputs;
  nb::list outputs;
  nb::list integers;
  nb::list reals;
  std::vector<SharedTensor> arguments;
  std::vector<SharedTensor> results;
  for (const TensorView& input : call.inputs)
    inputs.append(to_numpy(arguments.emplace_back(argument_for(input))));
  for (const TensorView& output : call.outputs) {
    const SharedTensor& result =
        results.emplace_back(allocate_tensor(output.dtype, output.shape()));
    outputs.append(nb::make_tuple(to_numpy(result), to_str(name_of(output.dtype))));
  }
  for (const int64_t integer : call.integers) integers.append(integer);
  for (const double real : call.reals) reals.append(real);
  const nb::object store = function(to_str(call.arguments), inputs, integers, reals);
  // A .pt2 does not say that an op writes to an argument, so the program assumes that none does.
  if (!std::ranges::equal(arguments, call.inputs, is_unchanged, &SharedTensor::view)) {
    fail(
        "{}: its kernel wrote to an argument, which the model would not see; expected one that "
        "returns new arrays and leaves its arguments as they are",
        name);
  }
  store(outputs);
  for (size_t i = 0; i < results.size(); ++i)
    std::ranges::copy(bytes_of(results[i].view), bytes_of(call.outputs[i]).begin());
}

}  // namespace

Kernels::Kernels(const nb::dict& functions) {
  for (const auto [name, function] : functions) {
    entries_.push_back({this, nb::cast<std::string>(name), nb::borrow(function)});
    ops_.push_back({entries_.back().name, run, &entries_.back(), /*checks_inputs=*/false});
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
    call_function(name, function, call);
  } catch (...) {
    owner->raised_ = std::current_exception();
  }
  return owner->raised_ ? Status(ErrorCode::kCheckFailed, "its kernel raised an exception")
                        : Status();
}

}  // namespace rushlight::python
