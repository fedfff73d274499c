#include <algorithm>
#include <cstring>

#include "format/panels.h"
#include "runtime/cpu/elements.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/loop_nest.h"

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

// The `begin` of a step that uses these positions.
auto checking(const TensorView& positions, const TensorView& tensor, int64_t dim, bool wraps) {
  return [&, dim, wraps](Scratch&) { return check_positions(positions, tensor, dim, wraps); };
}

// Wraps a checked position, and bounds it again, since a forged file's output may overwrite it.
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

// The loops over `dense`, over `positions`, which have its shape, and over `indexed`, in which a
// position takes the place of the index along `dim`.
struct IndexedLoops {
  IndexedLoops(const TensorView& dense, const TensorView& positions, TensorView indexed,
               int64_t dim, bool keeps_order)
      : nest({&dense, &positions, &indexed}), size(indexed.sizes[dim]) {
    indexed.strides[dim] = 0;
    keeps_order ? nest.add_leading(dense.rank) : nest.add_in_memory_order();
    line = nest.remove_innermost();
  }

  LoopNest nest;
  Loop line;
  int64_t size;
};

// Moves elements between `dense` and `indexed`.
template <bool kScatters>
Step& plan_moves(Planner& planner, const TensorView& dense, const TensorView& positions,
                 const TensorView& indexed, int64_t dim, const auto& check) {
  // The order decides which of two updates to one element wins, so a scatter keeps it.
  const auto& loops = planner.make<IndexedLoops>(dense, positions, indexed, dim, kScatters);
  return with_word(dense.dtype, [&]<class Word>(Word) -> Step& {
    const auto move_line = [&, dim](const Offsets& at) {
      const auto offset_at = [&, size = loops.size, stride = indexed.strides[dim]](int64_t given) {
        const int64_t place = place_of(given, size);
        return dim == 0 ? channel_offset(indexed, place) : place * stride;
      };
      const Loop line = loops.line;
      const int64_t* position = positions.as<int64_t>() + at[1];
      Word* near = dense.as<Word>() + at[0];
      Word* far = indexed.as<Word>() + at[2];
      if (line.size > 0 && line.strides[1] == 0) {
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
    return loops.nest.plan(planner, move_line, check);
  });
}

// A scatter that joins each update to what is there.
Step& plan_accumulation(const Op::Scatter& op, Planner& planner, const auto& check) {
  const auto& loops = planner.make<IndexedLoops>(op.updates, op.positions, op.out, op.dim, true);
  return with_reducer(op.out.dtype, op.combiner, [&]<class F>(F) -> Step& {
    const auto join_line = [&](const Offsets& at) {
      const Loop line = loops.line;
      const int64_t size = loops.size;
      const int64_t stride = op.out.strides[op.dim];
      const auto* update = op.updates.as<const typename F::Element>() + at[0];
      const int64_t* position = op.positions.as<int64_t>() + at[1];
      auto* start = op.out.as<typename F::Element>() + at[2];
      const auto join = [](auto& total, auto next) {
        total = F::narrow(F::join(F::widen(total), F::widen(next)));
      };
      if (line.size > 0 && line.strides[1] == 0) {  // A whole row goes to one position.
        start += place_of(*position, size) * stride;
        for (int64_t i = 0; i < line.size; ++i)
          join(start[i * line.strides[2]], update[i * line.strides[0]]);
        return;
      }
      for (int64_t i = 0; i < line.size; ++i) {
        const int64_t place = place_of(position[i * line.strides[1]], size);
        join(start[i * line.strides[2] + place * stride], update[i * line.strides[0]]);
      }
    };
    return loops.nest.plan(planner, join_line, check);
  });
}

// The step that calls `function(row of the table, offset in the output)` for each position.
Step& plan_rows(const auto& op, const TensorView& table, Planner& planner, const auto& function) {
  LoopNest& rows = nest_of(planner, {&op.positions, &op.out});
  rows.add(0);
  const auto run = [&, function](const Offsets& at) {
    function(place_of(op.positions.template as<int64_t>()[at[0]], table.sizes[0]), at[1]);
  };
  return rows.plan(planner, run, checking(op.positions, table, 0, op.wraps));
}

// One row of a table whose lanes hold several elements.
void unpack_row(const Op::Take& op, int64_t row, int64_t to) {
  const int64_t start = channel_offset(op.x, row);
  const int64_t width = op.out.sizes[1];
  const int64_t stride = op.out.strides[1];
  if (op.x.layout == Layout::kNibblePanels) {
    for (int64_t k = 0; k < width; ++k) store(op.out, to + k * stride, load_weight(op.x, start, k));
    return;
  }
  // The elements at each place in a lane are evenly spaced.
  const int64_t size = lane_size(op.x.layout, op.x.dtype);
  with_word(op.x.dtype, [&]<class Word>(Word) {
    for (int64_t place = 0; place < std::min(size, width); ++place) {
      copy_line(op.x.as<Word>() + start + place, op.x.strides[1],
                op.out.as<Word>() + to + place * stride, size * stride,
                ceil_div(width - place, size));
    }
  });
}

// One row of a quantized table, whose lanes are kSize bytes that hold kDepth elements.
template <int kSize, int kDepth>
void dequantize_row(const Op::DequantizingTake& op, int64_t row, float* to) {
  const int64_t start = channel_offset(op.table, row);
  const int64_t stride = op.table.strides[1];
  for (int64_t group = 0, k = 0; k < op.table.sizes[1]; ++group) {
    const int64_t scale_at = channel_offset(op.scales, row) + group * op.scales.strides[1];
    const auto scale = static_cast<float>(load(op.scales, scale_at).real());
    const int64_t end = k + std::min(op.group_size, op.table.sizes[1] - k);
    for (; k % kDepth == 0 && k + kDepth <= end; k += kDepth) {
      const int8_t* lane = op.table.as<int8_t>() + start + k / kDepth * stride;
#pragma GCC unroll 8
      for (int j = 0; j < kDepth; ++j) {
        const int value = kDepth == kSize
                              ? lane[j % kSize]
                              : (lane[j % kSize] >> (j / kSize * 4) & 0xF) - kNibbleBias;
        to[k + j] = static_cast<float>(value) * scale;
      }
    }
    for (; k < end; ++k)
      to[k] = static_cast<float>(load_weight(op.table, start, k).integer()) * scale;
  }
}

}  // namespace

Step& iota(const Op::Iota& op, Planner& planner) {
  return planner.step(planner.ranges_of(op.length), [&op](Range items, Scratch&) {
    const int64_t stride = op.out.strides[0];
    for (int64_t i = items.begin; i < items.end; ++i) op.out.as<int64_t>()[i * stride] = i;
  });
}

Step& take(const Op::Take& op, Planner& planner) {
  if (lane_depth(op.x.layout, op.x.dtype) > 1) {
    return plan_rows(op, op.x, planner,
                     [&op](int64_t row, int64_t to) { unpack_row(op, row, to); });
  }
  auto& positions = planner.make<TensorView>(op.positions);  // Broadcast to the output's shape.
  positions.strides.fill(0);
  positions.strides[op.dim] = op.positions.strides[0];
  return plan_moves<false>(planner, op.out, positions, op.x, op.dim,
                           checking(op.positions, op.x, op.dim, op.wraps));
}

Step& dequantizing_take(const Op::DequantizingTake& op, Planner& planner) {
  const auto dequantize = op.table.layout == Layout::kNibblePanels ? dequantize_row<4, 8>
                          : op.table.layout == Layout::kDotPanels  ? dequantize_row<4, 4>
                                                                   : dequantize_row<1, 1>;
  return plan_rows(op, op.table, planner, [&op, dequantize](int64_t row, int64_t to) {
    dequantize(op, row, op.out.as<float>() + to);
  });
}

Step& gather(const Op::Gather& op, Planner& planner) {
  return plan_moves<false>(planner, op.out, op.positions, op.x, op.dim,
                           checking(op.positions, op.x, op.dim, false));
}

Step& scatter(const Op::Scatter& op, Planner& planner) {
  const auto check = checking(op.positions, op.out, op.dim, op.wraps);
  return op.combiner == Combiner::kReplace
             ? plan_moves<true>(planner, op.updates, op.positions, op.out, op.dim, check)
             : plan_accumulation(op, planner, check);
}

}  // namespace rushlight::cpu
