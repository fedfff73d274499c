#pragma once

#include "runtime/cpu/gemm/requantize.h"

RUSHLIGHT_BEGIN_ISA

/// For a depthwise layer, or one in groups of 4 or 8 channels. Null unless the CPU and the window
/// suit it.
Step* plan_sliding_conv(const Op::Layer& op, const Requantizer& requantizer, Planner& planner);

RUSHLIGHT_END_ISA
