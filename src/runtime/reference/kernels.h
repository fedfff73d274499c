// The reference kernels, and with them the meaning of every call record.
//
// They take any strides, compute in double or int64, and use neither threads nor scratch memory.
// Each comment gives `inputs -> outputs`, then the integer and real attributes in order.
#pragma once

#include "runtime/kernel.h"

namespace rushlight::reference {

/// x -> y of the same shape and dtype.
Status copy(const Call& call);

/// Inputs of the output's shape -> the expression's value. Integers: the expression's sizes.
/// The output may be the very same view as an input.
Status map(const Call& call);

/// -> int64 [n], counting from 0. Integers: n.
Status iota(const Call& call);

/// x -> y of the same rank, with size 1 in each reduced dimension. Integers: combiner, dims.
Status reduce(const Call& call);

/// x -> the int64 position of the first extreme, with size 1 in dim. Integers: combiner, dim.
Status arg_reduce(const Call& call);

/// x -> running totals along dim. Integers: combiner, dim.
Status scan(const Call& call);

/// x -> the int64 positions along dim of the first `count` elements in sorted order. A NaN is the
/// largest, and equal elements keep their order. Integers: dim, descending, count.
Status sort(const Call& call);

/// sorted [..., N], values [..., M] -> int64 [..., M]: where in its ascending line each value
/// belongs, in the order of `sort`. Integers: whether that is after equal elements.
Status search(const Call& call);

/// x, int64 index [n] -> x with size n in dim. Integers: dim, wraps (whether a negative index
/// counts from the end). If dim is 0, a matrix x may be packed in panels.
Status take(const Call& call);

/// x, int64 index of x's rank -> y of index's shape, as torch.gather. Integers: dim.
Status gather(const Call& call);

/// int64 index, updates of index's shape -> a tensor that is updated in place, in row-major order
/// of the updates, as torch.scatter_reduce. Integers: dim, combiner, wraps.
Status scatter(const Call& call);

/// a [..., M, K], b [..., K, N] with equal leading sizes -> [..., M, N].
Status matmul(const Call& call);

/// x [..., K], weight [N, K] in any layout, bias [N], epilogue inputs -> [..., N]. With a float32
/// x, here and in `conv`, the weight may be a half-width float; if it is bfloat16, a tuned kernel
/// may round x to that too. Integers: the epilogue's sizes.
Status linear(const Call& call);

/// x [B, C, ...], weight [O, C / groups, ...] in any layout, bias [O], epilogue inputs ->
/// [B, O, ...]. Integers: see ConvAttributes.
Status conv(const Call& call);

/// The same operands, but each element of x is added to the positions that its window would read.
/// The padding is cut from the result, and where `pads_after` is negative the result grows.
Status transposed_conv(const Call& call);

/// x [B, C, ...] -> [B, C, ...]. Integers: see PoolAttributes.
Status pool(const Call& call);

/// x -> softmax along the last dimension. Integers: whether to give its logarithm.
Status softmax(const Call& call);

/// x [..., N], weight [N], bias [N] -> x normalised along the last dimension. Reals: epsilon.
Status layer_norm(const Call& call);

/// x [..., N], weight [N] -> x over its root mean square, times weight. Reals: epsilon.
Status rms_norm(const Call& call);

/// q [B, H, S, D], k [B, G, T, D], v [B, G, T, E], optional mask [B, H, S, T] -> [B, H, S, E].
/// Beside a float32 q, k and v may both be float16.
/// Head h reads the keys and values of head h / (H / G). The mask is bool (true to attend) or is
/// added to the scaled scores. Query i sees key j only if j < valid_length and, when causal,
/// j <= i + causal_offset; a query that sees nothing gives `masked_row`, which is 0 or NaN.
/// Integers: causal, causal_offset, valid_length. Reals: scale, masked_row.
Status attention(const Call& call);

/// gate inputs [T, B, G], weight [G, P] in either layout, bias [G], first state [B, S], optional
/// projection [P, H] -> the state after each step [T, B, S]. Integers: the Cell.
Status recurrence(const Call& call);

/// real parts [R, N], optional imaginary parts [R, N] -> the real and then the imaginary parts of
/// each row's discrete Fourier transform [2, R, bins], unscaled. Integers: bins, at most N.
Status fft(const Call& call);

// Quantized ops. format/quantization.h has the rounding. A quantized weight [N, K] is int8 in any
// layout, and stands for its values times `scales` [N, ceil(K / group_size)], which are float32 or
// float16 in any layout. A bias is float32, and so is the sum that an epilogue gets.

/// float32 x [..., K] -> int8 [..., K], scale [..., 1], zero point [..., 1]: each row on the steps
/// of `affine_spanning` its extremes. A row that is not finite has a scale of NaN.
Status quantize_rows(const Call& call);

/// int8 x [..., K], weight, bias [N], scales, weight sums [N], x's scale [..., 1], x's zero point
/// [..., 1], epilogue inputs -> [..., N]. Integers: group_size, the epilogue's sizes.
///
/// With one group, the result is exactly `float(sum of (x - zero point) * weight) * (x's scale *
/// scale) + bias`, with each float32 operation rounded on its own. With more, the groups' sums are
/// scaled and added in floats. The weight sums only spare a tuned kernel some work: with one group
/// each is the int32 sum of its row, and with more the float32 sum of what its row stands for.
Status integer_linear(const Call& call);

/// The same, as `conv` with one group of scales [O, 1], and with x's scale and zero point [B].
/// The padding stands for zero.
Status integer_conv(const Call& call);

/// float32 x [..., K], weight, bias [N], scales, epilogue inputs -> [..., N].
/// Integers: group_size, the epilogue's sizes.
Status dequantizing_linear(const Call& call);

/// weight [N, K], scales, int64 index [n] -> float32 [n, K]. Integers: group_size, wraps.
Status dequantizing_take(const Call& call);

/// `pool` from int8 to int8. A mean is `quantized(sum of (x - zero point), ratio / count, the
/// result's zero point)`. Reals: x's zero point, the ratio of x's scale to the result's, the
/// result's zero point; a maximum ignores them.
Status integer_pool(const Call& call);

/// int8 x, int8 table [256] -> for each element, the entry at its byte read as unsigned.
/// The output may be the very same view as x.
Status lookup(const Call& call);

}  // namespace rushlight::reference
