// Calls of C functions that others supply: custom ops and plug-ins.
#pragma once

#include "rushlight/custom.h"
#include "rushlight/rushlight.h"

namespace rushlight {

/// It points into `view`.
inline rushlight_tensor c_tensor(const TensorView& view) {
  return {view.data, static_cast<rushlight_dtype>(view.dtype), view.rank, view.sizes.data(),
          view.strides.data()};
}

/// Returns `run`'s error message, or null on success.
const char* call_c(const char* (*run)(void*, const rushlight_call*), void* context,
                   const CustomCall& call);

}  // namespace rushlight
