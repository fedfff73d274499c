// What a kernel is: a named function of one generic call record.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "format/operands.h"
#include "rushlight/platform.h"
#include "rushlight/status.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// The most tensors, and the most integers, that one call takes.
inline constexpr int kMaxOperands = 16;
inline constexpr int kMaxIntegers = 32;

struct Kernel;

/// The arguments of one step. format/operands.h names them for each op.
///
/// A kernel writes every element of its outputs and nothing between or around them, and reads
/// nothing outside its inputs. No output overlaps an input, unless the op says so. A call whose
/// outputs are all empty is never made, but inputs may be empty. The stride of a dimension of
/// size 1 means nothing.
struct Call : Record {
  Executor* executor = nullptr;
  /// Temporary memory for this call, shared by its threads. Reserve it before they start.
  Block* scratch = nullptr;
  /// The kernel that is being called.
  const Kernel* kernel = nullptr;
};

struct Kernel {
  std::string_view name;
  /// The reference kernel that defines this one: it takes the same call to the same result. It is
  /// empty for a kernel that the app supplies.
  std::string_view op;
  Status (*run)(const Call& call) = nullptr;
  /// For `run`'s own use.
  const void* context = nullptr;
};

/// The failure of an index that is outside a dimension.
inline Status index_error(int64_t index, int64_t dim, int64_t size) {
  return Status(ErrorCode::kCheckFailed, "index ", index, " is out of bounds for dimension ", dim,
                " with size ", size);
}

}  // namespace rushlight
