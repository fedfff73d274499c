#include "runtime/delegate/c_call.h"

#include <algorithm>
#include <array>

#include "runtime/kernel.h"

namespace rushlight {

const char* call_c(const char* (*run)(void*, const rushlight_call*), void* context,
                   const CustomCall& call) {
  std::array<rushlight_tensor, kMaxOperands> tensors;
  auto* const outputs = std::ranges::transform(call.inputs, tensors.data(), c_tensor).out;
  std::ranges::transform(call.outputs, outputs, c_tensor);
  const rushlight_call arguments = {
      tensors.data(),        call.inputs.size(),   outputs,           call.outputs.size(),
      call.integers.data(),  call.integers.size(), call.reals.data(), call.reals.size(),
      call.arguments.data(), call.arguments.size()};
  return run(context, &arguments);
}

}  // namespace rushlight
