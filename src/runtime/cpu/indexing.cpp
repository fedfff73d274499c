#include <algorithm>
#include <bit>
#include <cstring>

#include "format/panels.h"
#include "runtime/cpu/elements.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/positions.h"

namespace rushlight::cpu {
namespace {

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

// One line of IndexedLoops, whose positions vary along it.
template <class T>
struct IndexedLine {
  IndexedLine(const IndexedLoops& loops, T* dense_start, const int64_t* positions_start,
              T* indexed_start, int64_t position_stride)
      : dense(dense_start),
        positions(positions_start),
        indexed(indexed_start),
        length(loops.line.size),
        steps{loops.line.strides[0], loops.line.strides[1], loops.line.strides[2]},
        size(loops.size),
        stride(position_stride) {}

  // Calls `function(dense element, indexed element)` in order. Several addresses are found before
  // anything is stored, because a CPU may hold a load back until it knows those of earlier stores.
  void for_each(const auto& function) {
    if constexpr (sizeof(T) == sizeof(float)) {
      // Along a last dimension, with these as constants, the loop is half as long.
      if (steps[0] == 1 && steps[1] == 1 && steps[2] == 0 && stride == 1)
        return walk({1, 1, 0}, 1, function);
    }
    walk(steps, stride, function);
  }

  [[gnu::always_inline]] void walk(std::array<int64_t, 3> step, int64_t scale,
                                   const auto& function) {
    constexpr int kAhead = 4;
    const auto next = [&]() __attribute__((always_inline)) {
      T* element = indexed + place_of(*positions, size) * scale;
      positions += step[1];
      indexed += step[2];
      return element;
    };
    const auto visit = [&](T* element) __attribute__((always_inline)) {
      function(*dense, *element);
      dense += step[0];
    };
    for (; length >= kAhead; length -= kAhead) {
      T* const elements[kAhead] = {next(), next(), next(), next()};
#pragma GCC unroll 4
      for (T* element : elements) visit(element);
    }
    for (; length > 0; --length) visit(next());
  }

  T* dense;
  const int64_t* positions;
  T* indexed;
  int64_t length;
  std::array<int64_t, 3> steps;
  int64_t size;
  int64_t stride;
};

// Moves elements between `dense` and `indexed`.
template <bool kScatters>
Step& plan_moves(Planner& planner, const TensorView& dense, const TensorView& positions,
                 const TensorView& indexed, int64_t dim, const auto& check) {
  // The order decides which of two updates to one element wins, so a scatter keeps it.
  const auto& loops = planner.make<IndexedLoops>(dense, positions, indexed, dim, kScatters);
  const auto move_line = [&, dim](const Offsets& at) {
    with_word(dense.dtype, [&]<class Word>(Word) {
      const Loop& line = loops.line;
      const int64_t* position = positions.as<int64_t>() + at[1];
      Word* near = dense.as<Word>() + at[0];
      Word* far = indexed.as<Word>() + at[2];
      if (line.size > 0 && line.strides[1] == 0) {
        far += place_of(*position, loops.size) * indexed.strides[dim];
        return kScatters ? copy_line(near, line.strides[0], far, line.strides[2], line.size)
                         : copy_line(far, line.strides[2], near, line.strides[0], line.size);
      }
      IndexedLine<Word>(loops, near, position, far, indexed.strides[dim])
          .for_each([](Word& here, Word& there) {
            (kScatters ? there : here) = kScatters ? here : there;
          });
    });
  };
  return loops.nest.plan(planner, move_line, check);
}

// Rounding the sum of two floats to double first does not change it.
template <class F, class T>
T joined(T total, T next) {
  if constexpr (F::kIsReal && F::kJoin == Combiner::kSum) {
    return total + next;
  } else if constexpr (F::kIsReal && F::kJoin >= Combiner::kMax) {
    // With masks, since the data would mislead a branch.
    const bool holds = F::kJoin == Combiner::kMax ? next <= total : next >= total;
    const uint32_t keeps = 0U - static_cast<uint32_t>(holds | __builtin_isnan(total));
    return std::bit_cast<T>((std::bit_cast<uint32_t>(total) & keeps) |
                            (std::bit_cast<uint32_t>(next) & ~keeps));
  } else {
    return F::narrow(F::join(F::widen(total), F::widen(next)));
  }
}

// Adds as many leading floats as fill whole vectors, and gives their number.
int64_t add_vectors(const float* updates, float* totals, int64_t count) {
  using Quad [[gnu::vector_size(16)]] = float;
  int64_t done = 0;
#pragma GCC unroll 4
  for (; done + 4 <= count; done += 4) {
    Quad total, update;
    std::memcpy(&total, totals + done, sizeof total);
    std::memcpy(&update, updates + done, sizeof update);
    total += update;
    std::memcpy(totals + done, &total, sizeof total);
  }
  return done;
}

// A scatter that joins each update to what is there.
Step& plan_accumulation(const Op::Scatter& op, Planner& planner, const auto& check) {
  const auto& loops = planner.make<IndexedLoops>(op.updates, op.positions, op.out, op.dim, true);
  const auto join_line = [&](const Offsets& at) {
    with_reducer(op.out.dtype, op.combiner, [&]<class F>(F) {
      using T = typename F::Element;
      IndexedLine<T> line(loops, op.updates.as<T>() + at[0], op.positions.as<int64_t>() + at[1],
                          op.out.as<T>() + at[2], op.out.strides[op.dim]);
      if constexpr (F::kIsReal && F::kJoin == Combiner::kSum) {
        // A whole row goes to one position.
        if (line.length > 0 && line.steps[0] == 1 && line.steps[1] == 0 && line.steps[2] == 1) {
          T* row = line.indexed + place_of(*line.positions, line.size) * line.stride;
          const int64_t done = add_vectors(line.dense, row, line.length);
          line.dense += done;
          line.indexed += done;
          line.length -= done;
        }
      }
      if constexpr (F::kIsReal || F::kJoin == Combiner::kSum) {
        line.for_each([](T update, T& total) { total = joined<F>(total, update); });
      } else {  // These are too rare to unroll.
        for (int64_t i = 0; i < line.length; ++i) {
          const int64_t place = place_of(line.positions[i * line.steps[1]], line.size);
          T& total = line.indexed[i * line.steps[2] + place * line.stride];
          total = joined<F>(total, line.dense[i * line.steps[0]]);
        }
      }
    });
  };
  return loops.nest.plan(planner, join_line, check);
}

// A bit for each of up to 64 bools.
uint64_t bits_of(const uint8_t* bools, int64_t count) {
  uint8_t last[64];
  if (count < 64) {
    std::fill_n(last, 64, 0);
    std::copy_n(bools, count, last);
    bools = last;
  }
  uint64_t bits = 0;
  for (int i = 0; i < 64; i += 8) {
    constexpr uint64_t kLowBits = 0x7F7F7F7F7F7F7F7F;
    uint64_t bytes = 0;
    std::memcpy(&bytes, bools + i, sizeof bytes);
    // The product collects the top bit of each byte, which is set here unless the byte is 0.
    const uint64_t tops = (((bytes & kLowBits) + kLowBits) | bytes) & ~kLowBits;
    bits |= (tops * 0x0002040810204081 >> 56) << i;
  }
  return bits;
}

void find_nonzero(const Op::Nonzero& op) {
  const int last = static_cast<int>(op.shape.size()) - 1;
  const int64_t width = op.shape[last];
  const int64_t row_stride = op.out.strides[0];
  const int64_t stride = op.out.strides[1];
  int64_t* row = op.out.as<int64_t>();
  int64_t wanted = op.count;
  std::array<int64_t, kMaxRank> index{};
  int64_t line_start = 0;
  for (int64_t first = 0; first < op.x.sizes[0]; first += 64) {
    uint64_t bits = bits_of(op.x.as<uint8_t>() + first, op.x.sizes[0] - first);
    for (; bits != 0; bits &= bits - 1, row += row_stride) {
      if (wanted-- == 0) return;
      const int64_t position = first + std::countr_zero(bits);
      for (; position - line_start >= width; line_start += width) {
        for (int dim = last - 1; ++index[dim] == op.shape[dim]; --dim) index[dim] = 0;
      }
      for (int dim = 0; dim < last; ++dim) row[dim * stride] = index[dim];
      row[last * stride] = position - line_start;
    }
  }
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

// One row of a table in panels.
void unpack_row(const Op::Take& op, int64_t row, int64_t to) {
  const int64_t start = channel_offset(op.x, row);
  const int64_t width = op.out.sizes[1];
  const int64_t stride = op.out.strides[1];
  if (has_nibbles(op.x.layout)) {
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
      const int8_t* lanes = op.table.as<int8_t>() + start;
      const bool is_scaled = kDepth > kSize && op.table.layout == Layout::kScaledNibblePanels;
      const int8_t* lane =
          lanes + (is_scaled ? line_of(op.table.layout, DType::kI8, k) : k / kDepth) * stride;
      const int multiplier =
          is_scaled ? lanes[multiplier_line(k) * stride + k / kScaledGroup % kScaledBlockGroups]
                    : 1;
#pragma GCC unroll 8
      for (int j = 0; j < kDepth; ++j) {
        const int value = kDepth == kSize
                              ? lane[j % kSize]
                              : (lane[j % kSize] >> (j / kSize * 4) & 0xF) - kNibbleBias;
        to[k + j] = static_cast<float>(value * multiplier) * scale;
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
  if (op.x.layout != Layout::kStrided) {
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
  const auto dequantize = has_nibbles(op.table.layout)            ? dequantize_row<4, 8>
                          : op.table.layout == Layout::kDotPanels ? dequantize_row<4, 4>
                                                                  : dequantize_row<1, 1>;
  return plan_rows(op, op.table, planner, [&op, dequantize](int64_t row, int64_t to) {
    dequantize(op, row, op.out.as<float>() + to);
  });
}

Step& gather(const Op::Gather& op, Planner& planner) {
  return plan_moves<false>(planner, op.out, op.positions, op.x, op.dim,
                           checking(op.positions, op.x, op.dim, false));
}

Step& nonzero(const Op::Nonzero& op, Planner& planner) {
  return planner.step({1, 1}, [&op](Range, Scratch&) { find_nonzero(op); });
}

Step& scatter(const Op::Scatter& op, Planner& planner) {
  const auto check = checking(op.positions, op.out, op.dim, op.wraps);
  return op.combiner == Combiner::kReplace
             ? plan_moves<true>(planner, op.updates, op.positions, op.out, op.dim, check)
             : plan_accumulation(op, planner, check);
}

}  // namespace rushlight::cpu
