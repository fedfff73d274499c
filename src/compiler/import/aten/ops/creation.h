// What the ops that make a tensor from nothing share.
#pragma once

#include "compiler/import/aten/call.h"

// Parts of schemas. No translation reads these parameters: the file records the result's dtype.
#define TENSOR_OPTIONS "dtype=None, layout=None, device=None, pin_memory=None"
#define LIKE_OPTIONS TENSOR_OPTIONS ", memory_format=None"

namespace rushlight::aten {

/// "size" if the op has one, else the shape of its tensor.
Shape shape_to_create(const Call& call);

}  // namespace rushlight::aten
