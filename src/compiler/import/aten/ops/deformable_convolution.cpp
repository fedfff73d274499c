// torchvision's deformable convolution: each tap of each window is moved by an offset of its own.
#include <array>

#include "compiler/import/aten/ops/common.h"
#include "compiler/import/aten/ops/loops.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/interpolation.h"
#include "compiler/ops/matrix.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// From [N, groups * taps * parts, H, W] to [N * H * W, taps, groups, parts].
Value by_window(Value x, const SymInt& groups, const SymInt& taps, int parts) {
  const SymInt windows = x.size(2) * x.size(3);
  return reshape(permute(reshape(x, {x.size(0), groups, taps, parts, windows}), {0, 4, 2, 1, 3}),
                 {x.size(0) * windows, taps, groups, parts});
}

// Where each tap of each window would read along an axis with no offset, as [N * H * W, taps, 1].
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
  const Value window = along(iota(call.graph(), windows[axis + 2]), axis + 1, 5);
  const Value tap = along(iota(call.graph(), filter[axis + 2]), axis + 3, 5);
  const Value at = cast(window * stride - padding + tap * dilation, dtype);
  return reshape(expand(at, {windows[0], windows[2], windows[3], filter[2], filter[3]}),
                 {windows[0] * windows[2] * windows[3], filter[2] * filter[3], 1});
}

// Bilinear samples, with zeros around the image. `table` has a row for each pixel, and `planes`
// is the row at which each point's image starts. The result has the rows' dimension last.
Value bilinear_samples(Value table, Value planes, const std::array<Value, 2>& point,
                       const Shape& sizes) {
  std::array<Value, 2> low;
  std::array<Values, 2> weights;
  for (int axis = 0; axis < 2; ++axis) {
    const Value at = apply(ScalarOp::kClamp, {point.at(axis), -2, sizes[axis] + 1});
    low.at(axis) = apply(ScalarOp::kFloor, {at});
    weights.at(axis) = linear_weights(at - low.at(axis));
  }
  Value sum;
  for (int corner = 0; corner < 4; ++corner) {
    const Value y = low[0] + corner / 2;
    const Value x = low[1] + corner % 2;
    const Value is_inside = le(0, y) & lt(y, sizes[0]) & le(0, x) & lt(x, sizes[1]);
    const Value row = planes + cast(clipped(y, sizes[0]), DType::kI64) * sizes[1] +
                      cast(clipped(x, sizes[1]), DType::kI64);
    const Value weight = weights[0][corner / 2] * weights[1][corner % 2];
    const Value term = where(unsqueeze(is_inside, row.rank()), take(table, 0, row), 0) *
                       unsqueeze(weight, row.rank());
    sum = sum ? sum + term : term;
  }
  return sum;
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
  const SymInt area = x.size(2) * x.size(3);
  const SymInt depth = floor_div(x.size(1), groups);
  const SymInt per_image = offsets.size(2) * offsets.size(3);
  const SymInt windows = x.size(0) * per_image;

  const Value table = pixel_table(reshape(x, {x.size(0) * groups, depth, area}));
  const Value starts =
      reshape(iota(call.graph(), x.size(0) * groups) * area, {x.size(0), 1, groups});
  const Value planes =
      reshape(expand(starts, {x.size(0), per_image, groups}), {windows, 1, groups});
  const Value moves = by_window(offsets, groups, taps, 2);
  Values read = {table, planes, regular_taps(call, 0, x.dtype()) + select(moves, 3, 0),
                 regular_taps(call, 1, x.dtype()) + select(moves, 3, 1), filters};
  const bool has_mask = call.flag("use_mask");
  if (has_mask) {
    const Value mask =
        expand(call.tensor("mask", x.dtype()), with_size(offsets.shape(), 1, groups * taps));
    read.push_back(by_window(mask, groups, taps, 1));
  }

  // The four neighbours of a tap may all be in memory at once, with their positions and weights.
  const SymInt window_elements = 4 * taps * (x.size(1) + 4 * groups);
  const Type type = {x.dtype(), {windows, filters.size(0)}};
  const SymInt data = product(x.shape()) + product(offsets.shape()) + product(type.shape);
  const Value sums = join_chunks(
      call, chunks_within(windows, window_elements, data), type, 0, read,
      [&](const Chunk& chunk, const Values& in) {
        Value samples = bilinear_samples(in[0], chunk.of(in[1]), {chunk.of(in[2]), chunk.of(in[3])},
                                         {x.size(2), x.size(3)});
        if (has_mask) samples = samples * chunk.of(in[5]);
        return filtered_windows(samples, cast(in[4], x.dtype()), call.size("groups"));
      });
  const Value result = cast(sums + call.tensor("bias", x.dtype()), call.result_dtype());
  return move_dim(reshape(result, {x.size(0), offsets.size(2), offsets.size(3), filters.size(0)}),
                  3, 1);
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
