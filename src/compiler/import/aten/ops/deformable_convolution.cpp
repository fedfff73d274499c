// torchvision's deformable convolution: each tap of each window is moved by an offset of its own.
#include "compiler/import/aten/ops/common.h"
#include "compiler/import/aten/ops/loops.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/interpolation.h"
#include "compiler/ops/matrix.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// From [N, groups * taps * parts, H, W] to [N * groups, H * W, taps, parts].
Value by_window(Value x, const SymInt& groups, const SymInt& taps, int parts) {
  return move_dim(reshape(x, {x.size(0) * groups, taps, parts, x.size(2) * x.size(3)}), 3, 1);
}

// Where each tap of each window would read along an axis with no offset, as [H * W, taps].
Value regular_taps(const Call& call, int axis, DType dtype) {
  const std::string suffix = axis == 0 ? "_h" : "_w";
  const Shape& windows = call.tensor("offset").shape();
  const Shape& filter = call.tensor("weight").shape();
  const SymInt stride = call.size("stride" + suffix);
  const SymInt padding = call.size("pad" + suffix);
  const SymInt dilation = call.size("dilation" + suffix);
  const SymInt span = dilation * (filter[axis + 2] - 1) + 1;
  const SymInt wanted = floor_div(call.self().size(axis + 2) + 2 * padding - span, stride) + 1;
  call.require(equal(windows[axis + 2], wanted), "expected offsets for {} windows, found {}",
               {wanted, windows[axis + 2]});
  const Value window = along(iota(call.graph(), windows[axis + 2]), axis, 4);
  const Value tap = along(iota(call.graph(), filter[axis + 2]), axis + 2, 4);
  const Value at = cast(window * stride - padding + tap * dilation, dtype);
  return reshape(expand(at, {windows[2], windows[3], filter[2], filter[3]}),
                 {windows[2] * windows[3], filter[2] * filter[3]});
}

// Windows [M, taps, ...] of C channels times filters [O, C / groups, ...] -> [M, O].
Value filtered_windows(Value windows, Value filters, const SymInt& groups) {
  const SymInt& count = windows.size(0);
  const SymInt& taps = windows.size(1);
  const SymInt& depth = filters.size(1);
  const SymInt outputs = floor_div(filters.size(0), groups);
  const Value a = move_dim(reshape(windows, {count, taps, groups, depth}), 2, 0);
  const Value b = permute(reshape(filters, {groups, outputs, depth, taps}), {0, 3, 2, 1});
  const Value products = matmul(reshape(a, {groups, count, taps * depth}),
                                reshape(b, {groups, taps * depth, outputs}));
  return reshape(transpose(products, 0, 1), {count, filters.size(0)});
}

Value deform_conv2d(Call& call) {
  const Value x = widened(call.self());
  const Value filters = call.tensor("weight");
  const Value offsets = call.tensor("offset", x.dtype());
  if (x.rank() != 4 || filters.rank() != 4 || offsets.rank() != 4)
    fail("expected an input, a weight and offsets of 4 dimensions");
  call.require(equal(offsets.size(0), x.size(0)), "expected offsets for {} images, found {}",
               {x.size(0), offsets.size(0)});
  const SymInt groups = call.size("offset_groups");
  const SymInt taps = filters.size(2) * filters.size(3);
  const SymInt depth = floor_div(x.size(1), groups);
  const SymInt& batch = x.size(0);
  const SymInt windows = offsets.size(2) * offsets.size(3);

  const Value table = pixel_table(reshape(x, {batch * groups, depth, x.size(2) * x.size(3)}));
  const Value moves = by_window(offsets, groups, taps, 2);
  // An infinite offset gives 0, like any other that leads outside.
  const auto coordinates = [&](int axis) {
    const Value at = regular_taps(call, axis, x.dtype()) + select(moves, 3, axis);
    return unsqueeze(apply(ScalarOp::kClamp, {at, -2, x.size(axis + 2) + 1}), 0);
  };
  Values read = {reshape(table, {batch * groups, x.size(2), x.size(3), depth}),
                 concat({coordinates(1), coordinates(0)}, 0), filters};
  const bool has_mask = call.flag("use_mask");
  if (has_mask) {
    const Value mask =
        expand(call.tensor("mask", x.dtype()), with_size(offsets.shape(), 1, groups * taps));
    read.push_back(by_window(mask, groups, taps, 1));
  }

  // Where sampling is decomposed, the four neighbours of a tap may all be in memory at once, with
  // their positions and weights.
  const SymInt window_elements = 4 * batch * taps * (x.size(1) + 4 * groups);
  const Type type = {x.dtype(), {batch, windows, filters.size(0)}};
  const SymInt data = product(x.shape()) + product(offsets.shape()) + product(type.shape);
  const auto convolve = [&](const Chunk& chunk, const Values& in) {
    const SymInt& count = chunk.length;
    const Value points = reshape(chunk.of(in[1], 2), {2, batch * groups, count * taps});
    Value samples = grid_sample(in[0], move_dim(points, 0, 2), Interpolation::kLinear,
                                Beyond::kZeros, GridFrame::kIndices);
    samples = reshape(samples, {batch * groups, count, taps, depth});
    if (has_mask) samples = samples * chunk.of(in[3], 1);
    samples = move_dim(reshape(samples, {batch, groups, count, taps, depth}), 1, 3);
    const Value sums = filtered_windows(reshape(samples, {batch * count, taps, x.size(1)}),
                                        cast(in[2], x.dtype()), call.size("groups"));
    return reshape(sums, {batch, count, filters.size(0)});
  };
  const Value sums =
      join_chunks(call, chunks_within(windows, window_elements, data), type, 1, read, convolve);
  const Value result = cast(sums + call.tensor("bias", x.dtype()), call.result_dtype());
  return move_dim(reshape(result, {batch, offsets.size(2), offsets.size(3), filters.size(0)}), 3,
                  1);
}

}  // namespace

OpRows deformable_convolution_ops() {
  return {
      {"torchvision::deform_conv2d.default(input, weight, offset, mask, bias, stride_h, stride_w, "
       "pad_h, pad_w, dilation_h, dilation_w, groups, offset_groups, use_mask)",
       deform_conv2d},
  };
}

}  // namespace rushlight::aten
