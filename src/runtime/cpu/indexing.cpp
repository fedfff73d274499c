#include <algorithm>
#include <cstring>

#include "format/panels.h"
#include "runtime/cpu/elements.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/parallel.h"
#include "runtime/reference/kernels.h"

namespace rushlight::cpu {
namespace {

// Reports the first position, in row-major order, that lies outside `dim` of `tensor`.
Status check_positions(const TensorView& positions, const TensorView& tensor, int64_t dim,
                       bool wraps) {
  const int64_t size = tensor.sizes[dim];
  LoopNest nest({&positions});
  nest.add_leading(positions.rank);
  const Loop line = nest.remove_innermost();
  // Along a broadcast dimension, one look is enough.
  const int64_t length = line.strides[0] == 0 && line.size > 0 ? 1 : line.size;
  for (int64_t outer = 0, count = nest.count(); outer < count; ++outer) {
    const int64_t* start = positions.as<int64_t>() + nest.offsets(outer)[0];
    for (int64_t i = 0; i < length; ++i) {
      const int64_t position = start[i * line.strides[0]];
      if (position >= size || position < (wraps ? -size : 0)) {
        return index_error(position, dim, size);
      }
    }
  }
  return {};
}

// Where a checked position lies. A forged file could have it overwritten since, by the very output.
int64_t place_of(int64_t position, int64_t size) {
  const auto place = static_cast<uint64_t>(position < 0 ? position + size : position);
  return static_cast<int64_t>(std::min<uint64_t>(place, size - 1));
}

template <class Word>
void copy_line(const Word* from, int64_t from_stride, Word* to, int64_t to_stride, int64_t count) {
  if (from_stride == 1 && to_stride == 1) {
    std::memcpy(to, from, count * sizeof(Word));
    return;
  }
  for (int64_t i = 0; i < count; ++i) to[i * to_stride] = from[i * from_stride];
}

// Moves elements between `dense`, which has the shape of `positions`, and `indexed`, where the
// position takes the place of the index along `dim`. The positions have been checked.
template <bool kScatters>
void move_indexed(const Call& call, const TensorView& dense, const TensorView& positions,
                  const TensorView& indexed, int64_t dim) {
  TensorView others = indexed;
  others.strides[dim] = 0;
  LoopNest nest({&dense, &positions, &others});
  // The order decides which of two updates to one element wins, so a scatter keeps it.
  kScatters ? nest.add_leading(dense.rank) : nest.add_in_memory_order();
  const Loop line = nest.remove_innermost();
  const auto offset_at = [&](int64_t position) {
    position = place_of(position, indexed.sizes[dim]);
    return dim == 0 ? channel_offset(indexed, position) : position * indexed.strides[dim];
  };

  with_word(dense.dtype, [&]<class Word>(Word) {
    const auto move_line = [&](const Offsets& at) {
      const int64_t* position = positions.as<int64_t>() + at[1];
      Word* near = dense.as<Word>() + at[0];
      Word* far = indexed.as<Word>() + at[2];
      if (line.strides[1] == 0) {
        far += offset_at(*position);
        return kScatters ? copy_line(near, line.strides[0], far, line.strides[2], line.size)
                         : copy_line(far, line.strides[2], near, line.strides[0], line.size);
      }
      for (int64_t i = 0; i < line.size; ++i) {
        Word& here = near[i * line.strides[0]];
        Word& there = far[i * line.strides[2] + offset_at(position[i * line.strides[1]])];
        (kScatters ? there : here) = kScatters ? here : there;
      }
    };
    const Workers workers(call, kScatters ? 0 : dense.element_count() / 2);
    workers.for_ranges(nest.count(), [&](int64_t begin, int64_t end, std::byte*) {
      nest.for_each(begin, end, move_line);
    });
  });
}

// A scatter that joins each update to what is there. The positions have been checked.
void accumulate(const TensorView& positions, const TensorView& updates, const TensorView& out,
                int64_t dim, Combiner combiner) {
  TensorView others = out;
  others.strides[dim] = 0;
  LoopNest nest({&updates, &positions, &others});
  nest.add_leading(updates.rank);
  const Loop line = nest.remove_innermost();
  const int64_t size = out.sizes[dim];
  const int64_t stride = out.strides[dim];
  with_fold(out.dtype, combiner, [&]<class F>(F) {
    nest.for_each(0, nest.count(), [&](const Offsets& at) {
      const auto* update = updates.as<const typename F::Element>() + at[0];
      const int64_t* position = positions.as<int64_t>() + at[1];
      auto* start = out.as<typename F::Element>() + at[2];
      for (int64_t i = 0; i < line.size; ++i) {
        const int64_t given = position[i * line.strides[1]];
        auto& total = start[i * line.strides[2] + place_of(given, size) * stride];
        total = F::narrow(F::join(F::widen(total), F::widen(update[i * line.strides[0]])));
      }
    });
  });
}

// One row of a quantized table, whose lanes are kSize bytes that hold kDepth elements.
template <int kSize, int kDepth>
void dequantize_row(const Call& call, int64_t row, float* to) {
  const TensorView& table = call.inputs[0];
  const TensorView& scales = call.inputs[1];
  const int64_t start = channel_offset(table, row);
  const int64_t stride = table.strides[1];
  for (int64_t group = 0, k = 0; k < table.sizes[1]; ++group) {
    const int64_t scale_at = channel_offset(scales, row) + group * scales.strides[1];
    const auto scale = static_cast<float>(load(scales, scale_at).real());
    const int64_t end = k + std::min(call.integers[0], table.sizes[1] - k);
    for (; k % kDepth == 0 && k + kDepth <= end; k += kDepth) {
      const int8_t* lane = table.as<int8_t>() + start + k / kDepth * stride;
#pragma GCC unroll 8
      for (int j = 0; j < kDepth; ++j) {
        const int value = kDepth == kSize
                              ? lane[j % kSize]
                              : (lane[j % kSize] >> (j / kSize * 4) & 0xF) - kNibbleBias;
        to[k + j] = static_cast<float>(value) * scale;
      }
    }
    for (; k < end; ++k) to[k] = static_cast<float>(load_weight(table, start, k).integer()) * scale;
  }
}

}  // namespace

Status iota(const Call& call) {
  const TensorView& out = call.outputs[0];
  const int64_t size = out.sizes[0];
  const int64_t stride = out.strides[0];
  for (int64_t i = 0; i < size; ++i) out.as<int64_t>()[i * stride] = i;
  return {};
}

Status take(const Call& call) {
  const TensorView& x = call.inputs[0];
  const int64_t dim = call.integers[0];
  if (x.layout == Layout::kNibblePanels) return reference::take(call);
  RUSHLIGHT_TRY(check_positions(call.inputs[1], x, dim, call.integers[1] != 0));
  TensorView positions = call.inputs[1];  // Broadcast to the output's shape.
  positions.strides.fill(0);
  positions.strides[dim] = call.inputs[1].strides[0];
  const TensorView& out = call.outputs[0];
  if (x.layout != Layout::kDotPanels) {
    move_indexed<false>(call, out, positions, x, dim);
    return {};
  }
  // A lane holds several elements, and those at each place in it are evenly spaced.
  const int64_t size = lane_size(x.layout, x.dtype);
  for (int64_t place = 0; place < std::min(size, out.sizes[1]); ++place) {
    TensorView from = x;
    TensorView to = out;
    from.data = x.as<std::byte>() + place * size_of(x.dtype);
    to.data = out.as<std::byte>() + place * out.strides[1] * size_of(x.dtype);
    to.sizes[1] = ceil_div(out.sizes[1] - place, size);
    to.strides[1] *= size;
    move_indexed<false>(call, to, positions, from, dim);
  }
  return {};
}

Status dequantizing_take(const Call& call) {
  const TensorView& table = call.inputs[0];
  const TensorView& positions = call.inputs[2];
  const TensorView& out = call.outputs[0];
  RUSHLIGHT_TRY(check_positions(positions, table, 0, call.integers[1] != 0));
  const auto dequantize = table.layout == Layout::kNibblePanels ? dequantize_row<4, 8>
                          : table.layout == Layout::kDotPanels  ? dequantize_row<4, 4>
                                                                : dequantize_row<1, 1>;
  const Workers workers(call, 2 * out.element_count());
  workers.for_ranges(out.sizes[0], [&](int64_t begin, int64_t end, std::byte*) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t position = positions.as<int64_t>()[i * positions.strides[0]];
      dequantize(call, place_of(position, table.sizes[0]), out.as<float>() + i * out.strides[0]);
    }
  });
  return {};
}

Status gather(const Call& call) {
  RUSHLIGHT_TRY(check_positions(call.inputs[1], call.inputs[0], call.integers[0], false));
  move_indexed<false>(call, call.outputs[0], call.inputs[1], call.inputs[0], call.integers[0]);
  return {};
}

Status scatter(const Call& call) {
  const TensorView& positions = call.inputs[0];
  const int64_t dim = call.integers[0];
  if (positions.element_count() == 0) return {};
  RUSHLIGHT_TRY(check_positions(positions, call.outputs[0], dim, call.integers[2] != 0));
  const auto combiner = static_cast<Combiner>(call.integers[1]);
  if (combiner == Combiner::kReplace) {
    move_indexed<true>(call, call.inputs[1], positions, call.outputs[0], dim);
  } else {
    accumulate(positions, call.inputs[1], call.outputs[0], dim, combiner);
  }
  return {};
}

}  // namespace rushlight::cpu
