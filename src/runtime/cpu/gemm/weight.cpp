#include "runtime/cpu/gemm/weight.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/cpu/simd/integers.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// A format reads kLanes lanes of a line as kDepth vectors of floats, each kGain times its value.
struct Float16 {
  static constexpr int kDepth = 1, kLaneBytes = 2;
  static constexpr float kGain = 1;

  RUSHLIGHT_INLINE static void read(const std::byte* from, Vec* rows) {
    rows[0] = load_f16(reinterpret_cast<const uint16_t*>(from));
  }
};

struct BFloat16 {
  static constexpr int kDepth = 2, kLaneBytes = 4;
  static constexpr float kGain = 1;

  RUSHLIGHT_INLINE static void read(const std::byte* from, Vec* rows) {
    const Ints pairs = load_ints(from);
    rows[0] = as_floats(pairs << 16);
    rows[1] = as_floats(pairs & 0xFFFF0000);
  }
};

// Each lane's byte `kByte`, with zeros below it. That is one instruction, where extending its sign
// takes two shifts.
template <int kByte>
RUSHLIGHT_INLINE Ints to_top(Ints v) {
#ifndef RUSHLIGHT_ISA_PORTABLE
  if constexpr (kByte == 1 || kByte == 2) {
    constexpr uint32_t kPick = kByte << 24 | 0x808080;
    alignas(16) static constexpr uint32_t kOrder[] = {kPick, kPick + (4 << 24), kPick + (8 << 24),
                                                      kPick + (12 << 24)};
    const auto words = hn::BitCast(Words(), as_floats(v));
    return as_ints(
        hn::BitCast(Floats(), hn::TableLookupBytesOr0(words, hn::LoadDup128(Words(), kOrder))));
  }
#endif
  return v << (24 - 8 * kByte) & 0xFF000000;
}

RUSHLIGHT_INLINE void spread_bytes(Ints bytes, Vec* rows) {
  rows[0] = to_floats(to_top<0>(bytes));
  rows[1] = to_floats(to_top<1>(bytes));
  rows[2] = to_floats(to_top<2>(bytes));
  rows[3] = to_floats(to_top<3>(bytes));
}

struct Int8 {
  static constexpr int kDepth = 4, kLaneBytes = 4;
  static constexpr float kGain = 0x1p24F;

  RUSHLIGHT_INLINE static void read(const std::byte* from, Vec* rows) {
    spread_bytes(load_ints(from), rows);
  }
};

struct Int4 {
  static constexpr int kDepth = 8, kLaneBytes = 4;
  static constexpr float kGain = 0x1p28F;

  RUSHLIGHT_INLINE static void read(const std::byte* from, Vec* rows) {
    const Ints nibbles = load_ints(from) ^ kNibbleBias * 0x11111111U;  // In two's complement.
    spread_bytes(nibbles << 4 & 0xF0F0F0F0, rows);
    spread_bytes(nibbles & 0xF0F0F0F0, rows + 4);
  }
};

template <class Function>
void with_format(const TensorView& values, const Function& function) {
  if (values.dtype == DType::kF16) return function(Float16());
  if (values.dtype == DType::kBF16) return function(BFloat16());
  values.layout == Layout::kNibblePanels ? function(Int4()) : function(Int8());
}

}  // namespace

// One panel of a narrow weight.
template <class Format>
class Panel {
 public:
  // The rows of x that share one pass.
  static constexpr int kMaxRows = std::min(4, kRegisters / 2 / kVectorsPerPanel);

  Panel(const Weight& weight, int64_t channel)
      : lines_(weight.at<std::byte>(channel)), group_size_(weight.group_size_) {
    if (const TensorView* scales = weight.scales_) {
      scales_ = scales->as<std::byte>() + channel_offset(*scales, channel) * size_of(scales->dtype);
      are_scales_half_ = scales->dtype == DType::kF16;
    }
  }

  void widen(int64_t row, int64_t count, float* to) const {
    const std::byte* line = lines_ + row / kDepth * kLineBytes;
    const int64_t end = row + count;
    for (int64_t group = row / group_size_; row < end; ++group) {
      Vec factors[kVectorsPerPanel];
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectorsPerPanel; ++v) factors[v] = scales(group, v) * splat(1 / kGain);
      const int64_t stop = std::min(end, (group + 1) * group_size_);
      for (; row < stop; row += kDepth, line += kLineBytes, to += kDepth * kPanelWidth) {
        RUSHLIGHT_UNROLL
        for (int v = 0; v < kVectorsPerPanel; ++v) {
          Vec rows[kDepth];
          Format::read(line + v * kPartBytes, rows);
          RUSHLIGHT_UNROLL
          for (int j = 0; j < kDepth; ++j) {
            if (j > 0 && row + j >= end) break;
            store(kIsScaled ? rows[j] * factors[v] : rows[j], to + j * kPanelWidth + v * kLanes);
          }
        }
      }
    }
  }

  // Adds to `totals`, whose rows are a strip apart. x is padded, and divided by the gain.
  template <int kRows>
  void multiply(const float* x, int64_t x_stride, int64_t depth, float* totals) const {
    // Fewer accumulators than this would not hide the FMA latency.
    constexpr int kChains = std::max(1, 4 / (kRows * kVectorsPerPanel));
    constexpr int kLines = std::max({1, kChains / kDepth, int{kAlignment} / kLineBytes});
    const std::byte* line = lines_;
    const int64_t group_depth = round_up<int64_t>(std::min(group_size_, depth), kDepth);
    for (int64_t k = 0, group = 0; k < depth; ++group) {
      Vec sums[kRows][kVectorsPerPanel][kChains];
      for_each_acc(sums, [](auto& chains, int, int) RUSHLIGHT_INLINE_LAMBDA {
        RUSHLIGHT_UNROLL
        for (Vec& sum : chains) sum = zeros();
      });
      const int64_t stop = std::min(depth, k + group_depth);
      for (; k + kLines * kDepth <= stop; k += kLines * kDepth) {
        RUSHLIGHT_UNROLL
        for (int i = 0; i < kLines; ++i, line += kLineBytes) {
          if (i * kLineBytes % kAlignment == 0) prefetch(reinterpret_cast<uintptr_t>(line) + kLead);
          add_line(sums, line, x + k + i * kDepth, x_stride, i * kDepth);
        }
      }
      for (; kLines > 1 && k < stop; k += kDepth, line += kLineBytes) {
        add_line(sums, line, x + k, x_stride, 0);
      }
      for_each_acc(sums, [&](auto& chains, int row, int v) RUSHLIGHT_INLINE_LAMBDA {
        RUSHLIGHT_UNROLL
        for (int i = 1; i < kChains; ++i) chains[0] = chains[0] + chains[i];
        float* total = totals + row * kStripWidth + v * kLanes;
        store(mul_add(chains[0], scales(group, v), load(total)), total);
      });
    }
  }

 private:
  static constexpr int kDepth = Format::kDepth;
  static constexpr float kGain = Format::kGain;
  static constexpr bool kIsScaled = kGain != 1;
  static constexpr int kLineBytes = kPanelWidth * Format::kLaneBytes;
  static constexpr int kPartBytes = kLanes * Format::kLaneBytes;
  // How many bytes ahead to prefetch: a core's bandwidth times the latency of memory, and more.
  static constexpr int kLead = 2048;

  RUSHLIGHT_INLINE Vec scales(int64_t group, int v) const {
    if (!kIsScaled) return splat(1);
    const int64_t at = group * kPanelWidth + v * kLanes;
    return are_scales_half_ ? load_f16(static_cast<const uint16_t*>(scales_) + at)
                            : load(static_cast<const float*>(scales_) + at);
  }

  template <int kRows, int kChains, class Function>
  RUSHLIGHT_INLINE static void for_each_acc(Vec (&sums)[kRows][kVectorsPerPanel][kChains],
                                            const Function& function) {
    RUSHLIGHT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectorsPerPanel; ++v) function(sums[row][v], row, v);
    }
  }

  template <int kRows, int kChains>
  RUSHLIGHT_INLINE static void add_line(Vec (&sums)[kRows][kVectorsPerPanel][kChains],
                                        const std::byte* line, const float* x, int64_t x_stride,
                                        int first_chain) {
    Vec rows[kVectorsPerPanel][kDepth];
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectorsPerPanel; ++v) Format::read(line + v * kPartBytes, rows[v]);
    RUSHLIGHT_UNROLL
    for (int j = 0; j < kDepth; ++j) {
      for_each_acc(sums, [&](auto& chains, int row, int v) RUSHLIGHT_INLINE_LAMBDA {
        accumulate(chains[(first_chain + j) % kChains], splat(x[row * x_stride + j]), rows[v][j]);
      });
    }
  }

  const std::byte* lines_;
  int64_t group_size_;
  const void* scales_ = nullptr;
  bool are_scales_half_ = false;
};

void Weight::widen(int64_t channel, int64_t row, int64_t count, float* to) const {
  with_format(values_,
              [&]<class Format>(Format) { Panel<Format>(*this, channel).widen(row, count, to); });
}

void Weight::multiply_few_rows(Gemm gemm, int64_t channel, float* buffer) const {
  const int64_t run = padded(gemm.length);
  const int64_t x_stride = few_rows_stride(gemm.segments * run);
  alignas(kAlignment) float totals[kFewRows * kStripWidth];
  for (int64_t row = 0; row < gemm.rows; ++row) {
    float* total = totals + row * kStripWidth;
    std::fill(std::copy_n(gemm.to.start, gemm.columns, total), total + kStripWidth, 0.0F);
  }
  with_format(values_, [&]<class Format>(Format) {
    for (int64_t segment = 0; segment < gemm.segments; ++segment) {
      for (int64_t row = 0; row < gemm.rows; ++row) {
        const float* from = gemm.lhs[segment * gemm.rows + row] + gemm.lhs_offset;
        float* to = buffer + row * x_stride + segment * run;
        for_each_vector(gemm.length, [=](int64_t i, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
          lanes.write(lanes.read(from + i) * splat(1 / Format::kGain), to + i);
        });
        std::fill(to + gemm.length, to + run, 0.0F);
      }
    }
    using Rows = Panel<Format>;
    static constexpr auto kByHeight = []<int... kRow>(std::integer_sequence<int, kRow...>) {
      return std::array{&Rows::template multiply<kRow + 1>...};
    }(std::make_integer_sequence<int, Rows::kMaxRows>());
    for (int64_t column = 0; column < gemm.columns; column += kPanelWidth) {
      const Rows panel(*this, channel + column);
      for (int64_t row = 0; row < gemm.rows; row += Rows::kMaxRows) {
        const int64_t height = std::min<int64_t>(Rows::kMaxRows, gemm.rows - row);
        (panel.*kByHeight[height - 1])(buffer + row * x_stride, x_stride, gemm.segments * run,
                                       totals + row * kStripWidth + column);
      }
    }
  });
  // A GEMM with K = 0 applies the post-ops and stores the totals.
  gemm.segments = 0;
  gemm.to.start = totals;
  gemm.to.start_stride = kStripWidth;
  multiply(gemm);
}

RUSHLIGHT_END_ISA
