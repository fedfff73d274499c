// What each tuned kernel trusts beyond its op's contract, which is tested first.
// format/cpu_kernels.h says it in words.
#pragma once

#include "runtime/kernel.h"

namespace rushlight::cpu::demand {

bool attention(const Call& call);
bool conv2d(const Call& call);
bool depthwise_conv2d(const Call& call);
bool dequantizing_linear(const Call& call);
bool dequantizing_take(const Call& call);
bool float32(const Call& call);
bool foldable(const Call& call);
bool integer_conv2d(const Call& call);
bool integer_depthwise_conv2d(const Call& call);
bool integer_linear(const Call& call);
bool integer_stem_conv2d(const Call& call);
bool linear(const Call& call);
bool lookup(const Call& call);
bool map(const Call& call);
bool matmul(const Call& call);
bool ordered(const Call& call);
bool pool2d(const Call& call);
bool recurrence(const Call& call);
bool rows(const Call& call);
bool scatter(const Call& call);
bool stem_conv2d(const Call& call);

}  // namespace rushlight::cpu::demand
