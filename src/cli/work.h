// How much a step has to do, whatever method its kernel uses.
#pragma once

#include <span>
#include <string_view>

#include "cli/machine.h"
#include "rushlight/tensor.h"

namespace rushlight::cli {

struct Work {
  // In products only, by direct methods. A multiply-add counts as two.
  double flops = 0;
  double integer_ops = 0;
  /// Read and written, counting each element once.
  double bytes = 0;

  double operations() const { return flops + integer_ops; }
  double arithmetic_seconds(const Limits& limits) const {
    return flops / limits.flops + integer_ops / limits.integer_ops;
  }
  double memory_seconds(const Limits& limits) const { return bytes / limits.bandwidth; }

  Work& operator+=(const Work& other);
};

/// `kernel` is as in StepInfo.
Work work_of(std::string_view kernel, std::span<const TensorView> inputs,
             std::span<const TensorView> outputs);

}  // namespace rushlight::cli
