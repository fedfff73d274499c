#pragma once

#include "compiler/lower/lowered.h"
#include "compiler/partition/backend.h"

namespace rushlight {

/// What only a GPU backend reads.
struct DeviceOptions {
  /// If false, all that the device can run is put there, however small.
  bool weighs_transfers = true;
  bool uses_textures = false;
};

/// Turns each method's graph into kernel calls. Views become strides, and a copy is made only
/// where a kernel or an output cannot take the strides that it would get. Working memory is not
/// yet planned.
LoweredProgram lower(const Module& module, const Backend& backend,
                     const DeviceOptions& options = {});

}  // namespace rushlight
