// Sliding windows over x [B, C, ...] with one to three spatial dimensions. The functions compute
// half-width floats in float32 and round back, and run one dimension as two, so that backends
// need no kernels for it.
#pragma once

#include "compiler/ops/kernel_op.h"

namespace rushlight {

extern const OpDef kConv;
extern const OpDef kTransposedConv;
extern const OpDef kPool;

/// One entry for each spatial dimension.
struct WindowParams {
  Shape strides;
  Shape dilations;
  Shape pads_before;
  Shape pads_after;
};

struct PoolOptions {
  Combiner combiner = Combiner::kMax;  ///< Or kMean.
  bool ceil_mode = false;
  bool counts_padding = false;
  int64_t divisor = 0;  ///< If not 0, a mean divides by this.
};

// These are also the type rules of the quantized forms.
Type infer_conv(const NodeOp::Layer& op, Inference& rules);
Type infer_pool(const NodeOp::Pooling& op, Inference& rules);

/// A `pool` with no operand yet.
Node pool_node(const Shape& window, const WindowParams& params, const PoolOptions& options);

WindowParams window_params(const Node& node);
/// How many windows fit along `axis`, whose size is `size`.
SymInt window_count(const SymInt& size, const SymInt& window, const WindowParams& params, int axis,
                    bool ceil_mode = false);

/// `bias` may be null.
Value conv(Value x, Value weight, Value bias, const WindowParams& params, int64_t groups);
Value transposed_conv(Value x, Value weight, Value bias, const WindowParams& params,
                      int64_t groups);
Value pool(Value x, const Shape& window, const WindowParams& params, const PoolOptions& options);

}  // namespace rushlight
