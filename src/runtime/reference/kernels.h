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
/// counts from the end). If dim is 0, x may be packed in panels.
Status take(const Call& call);

/// x, int64 index of x's rank -> y of index's shape, as torch.gather. Integers: dim.
Status gather(const Call& call);

/// int64 index, updates of index's shape -> a tensor that is updated in place, in row-major order
/// of the updates, as torch.scatter_reduce. Integers: dim, combiner, wraps.
Status scatter(const Call& call);

/// a [..., M, K], b [..., K, N] with equal leading sizes -> [..., M, N].
Status matmul(const Call& call);

/// x [..., K], weight [N, K] in either layout, bias [N], epilogue inputs -> [..., N].
/// Integers: the epilogue's sizes.
Status linear(const Call& call);

/// x [B, C, ...], weight [O, C / groups, ...] in either layout, bias [O], epilogue inputs ->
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
/// Head h reads the keys and values of head h / (H / G). The mask is bool (true to attend) or is
/// added to the scaled scores. Query i sees key j only if j < valid_length and, when causal,
/// j <= i + causal_offset; a query that sees nothing gives `unseen`, which is 0 or NaN.
/// Integers: causal, causal_offset, valid_length. Reals: scale, unseen.
Status attention(const Call& call);

/// gate inputs [T, B, G], weight [G, P] in either layout, bias [G], first state [B, S], optional
/// projection [P, H] -> the state after each step [T, B, S]. Integers: the Cell.
Status recurrence(const Call& call);

/// real parts [R, N], optional imaginary parts [R, N] -> the real and then the imaginary parts of
/// each row's discrete Fourier transform [2, R, bins], unscaled. Integers: bins, at most N.
Status fft(const Call& call);

}  // namespace rushlight::reference
