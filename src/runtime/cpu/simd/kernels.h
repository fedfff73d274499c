// The vector kernels. format/cpu_kernels.h says what each demands of a call.
#pragma once

#include "runtime/cpu/simd/target.h"
#include "runtime/kernel.h"

RUSHLIGHT_BEGIN_ISA

Status attention(const Call& call);
Status copy(const Call& call);
Status depthwise_conv2d(const Call& call);
Status fft(const Call& call);
Status integer_depthwise_conv2d(const Call& call);
Status integer_pool2d(const Call& call);
Status layer_norm(const Call& call);
Status lookup(const Call& call);
Status map(const Call& call);
Status matmul(const Call& call);
Status pool2d(const Call& call);
Status quantize_rows(const Call& call);
Status recurrence(const Call& call);
Status reduce(const Call& call);
Status rms_norm(const Call& call);
Status softmax(const Call& call);

RUSHLIGHT_END_ISA

RUSHLIGHT_BEGIN_BF16_ISA

Status conv2d(const Call& call);
Status dequantizing_linear(const Call& call);
Status linear(const Call& call);
Status stem_conv2d(const Call& call);

RUSHLIGHT_END_ISA

RUSHLIGHT_BEGIN_DOT_ISA

Status integer_conv2d(const Call& call);
Status integer_linear(const Call& call);
Status integer_stem_conv2d(const Call& call);

RUSHLIGHT_END_ISA
