// What a kernel trusts of its call, as tests. runtime/reference/kernels.h says it in words.
//
// The interpreter has only made sure that each operand lies inside its memory. Sizes are registers,
// which a forged file can compute as it likes, so these run before every call.
#pragma once

#include "runtime/kernel.h"

namespace rushlight::contract {

using Test = bool (*)(const Call& call);

/// Whether arithmetic on the operands' sizes and strides cannot overflow, and each output is
/// strided and not broadcast. The other tests require this one.
bool has_sane_operands(const Call& call);
Status broken(const Call& call);

/// What a library lists: `kRun`, for calls that pass each of the tests in turn.
template <Status (*kRun)(const Call&), Test... kTests>
Status checked(const Call& call) {
  return has_sane_operands(call) && (kTests(call) && ...) ? kRun(call) : broken(call);
}

bool arg_reduce(const Call& call);
bool attention(const Call& call);
bool conv(const Call& call);
bool copy(const Call& call);
bool dequantizing_linear(const Call& call);
bool dequantizing_take(const Call& call);
bool fft(const Call& call);
bool gather(const Call& call);
bool integer_conv(const Call& call);
bool integer_linear(const Call& call);
bool integer_pool(const Call& call);
bool iota(const Call& call);
bool layer_norm(const Call& call);
bool linear(const Call& call);
bool lookup(const Call& call);
bool map(const Call& call);
bool matmul(const Call& call);
bool pool(const Call& call);
bool quantize_rows(const Call& call);
bool recurrence(const Call& call);
bool reduce(const Call& call);
bool rms_norm(const Call& call);
bool scan(const Call& call);
bool scatter(const Call& call);
bool search(const Call& call);
bool softmax(const Call& call);
bool sort(const Call& call);
bool take(const Call& call);
bool transposed_conv(const Call& call);

}  // namespace rushlight::contract
