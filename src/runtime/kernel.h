// What a kernel is: a named function of one generic call record.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "format/expression.h"
#include "rushlight/platform.h"
#include "rushlight/status.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// The most tensors, and the most integers, that one call takes.
inline constexpr int kMaxOperands = 16;
inline constexpr int kMaxIntegers = 32;

struct Kernel;

/// The arguments of one step. runtime/reference/kernels.h says what they are for each op.
///
/// A kernel writes every element of its outputs and nothing between or around them, and reads
/// nothing outside its inputs. No output overlaps an input, unless the op says so. A call whose
/// outputs are all empty is never made, but inputs may be empty. The stride of a dimension of
/// size 1 means nothing.
struct Call {
  std::span<const TensorView> inputs;
  std::span<const TensorView> outputs;
  std::span<const int64_t> integers;
  std::span<const double> reals;
  ExpressionView expression;
  Executor* executor = nullptr;
  /// Temporary memory for this call, shared by its threads. Reserve it before they start.
  Block* scratch = nullptr;
  /// The one that is called.
  const Kernel* kernel = nullptr;

  /// What an epilogue reads besides the kernel's own result: the last of the inputs.
  std::span<const TensorView> epilogue_inputs() const {
    return inputs.last(highest_input(expression));
  }
};

/// The leading inputs of `integer_linear` and `integer_conv`.
struct IntegerOperands {
  explicit IntegerOperands(const Call& call)
      : x(call.inputs[0]),
        weight(call.inputs[1]),
        bias(call.inputs[2]),
        scales(call.inputs[3]),
        weight_sums(call.inputs[4]),
        x_scale(call.inputs[5]),
        x_zero(call.inputs[6]) {}

  const TensorView& x;
  const TensorView& weight;
  const TensorView& bias;
  const TensorView& scales;
  const TensorView& weight_sums;
  const TensorView& x_scale;
  const TensorView& x_zero;
};

struct Kernel {
  std::string_view name;
  /// The reference kernel that defines this one: it takes the same call to the same result.
  std::string_view op;
  Status (*run)(const Call& call) = nullptr;
  /// For a kernel that the app supplies.
  const void* context = nullptr;
};

/// The failure of an index that is outside a dimension.
inline Status index_error(int64_t index, int64_t dim, int64_t size) {
  return Status(ErrorCode::kCheckFailed, "index ", index, " is out of bounds for dimension ", dim,
                " with size ", size);
}

}  // namespace rushlight
