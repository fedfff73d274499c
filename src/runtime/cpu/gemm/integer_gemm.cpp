#include "runtime/cpu/gemm/integer_gemm.h"

#include <algorithm>
#include <numeric>

#include "runtime/cpu/gemm/integer_tiles.h"

RUSHLIGHT_BEGIN_DOT_ISA
namespace {

#ifdef RUSHLIGHT_MULTIPLIES_BYTES
constexpr bool kWidens = false;
#else
constexpr bool kWidens = true;
#endif
// From about this many rows on, the multiplications saved pay for widening the weight.
constexpr int64_t kMinPairedRows = 8;
constexpr int64_t kLineBytes = ByteLines::kLineBytes;

// Copies runs of `length` bytes, in pieces whose last overlaps the one before, and flips `bits`.
template <int kPiece = kVectorBytes>
void copy_runs(const int8_t* const* runs, int64_t offset, int64_t count, int64_t length,
               uint8_t bits, int8_t* to, int64_t pitch) {
  if (length < kPiece) {
    if constexpr (kPiece > 1) copy_runs<kPiece / 2>(runs, offset, count, length, bits, to, pitch);
    return;
  }
  using Piece [[gnu::vector_size(kPiece)]] = uint8_t;
  for (int64_t row = 0; row < count; ++row, to += pitch) {
    const int8_t* from = runs[row] + offset;
    const auto copy = [&](int64_t at) RUSHLIGHT_INLINE_LAMBDA {
      Piece piece;
      __builtin_memcpy(&piece, from + at, kPiece);
      if (ByteDots::kInputBias != 0) piece ^= bits;
      __builtin_memcpy(to + at, &piece, kPiece);
    };
    for (int64_t at = 0; at < length - kPiece; at += kPiece) copy(at);
    copy(length - kPiece);
  }
}

}  // namespace

IntegerMultiplier::IntegerMultiplier(const IntegerOperands& in, int64_t group_size,
                                     const LhsSource<int8_t>& source, int64_t rows,
                                     ScratchLayout& layout)
    : weight_(in.weight),
      scales_(in.scales.sizes[1] == 1 ? nullptr : &in.scales),
      source_(source),
      max_rows_(rows),
      method_(weight_.layout == Layout::kNibblePanels                   ? Method::kNibbles
              : kWidens && scales_ == nullptr && rows >= kMinPairedRows ? Method::kPaired
                                                                        : Method::kBytes),
      segment_depth_(round_up(source.length, lane_depth(weight_.layout, DType::kI8))),
      depth_(source.segments * segment_depth_),
      plane_(round_up<int64_t>(depth_, kVectorBytes)),
      pitch_(kWidens && method_ != Method::kNibbles ? 2 * plane_ : plane_) {
  constexpr int64_t kMaxNibbleSpan = NibbleDots::kMaxLines * NibbleDots::kDepth;
  const bool is_limited = kWidens && method_ == Method::kNibbles;
  if (scales_ == nullptr || depth_ == 0) {
    span_depth_ = is_limited ? kMaxNibbleSpan : std::max<int64_t>(1, depth_);
    spans_ = std::max<int64_t>(scales_ == nullptr ? 1 : 0, ceil_div(depth_, span_depth_));
  } else {
    span_depth_ = is_limited ? std::gcd(group_size, kMaxNibbleSpan) : group_size;
    spans_ = ceil_div(depth_, span_depth_);
  }
  spans_per_group_ = group_size / span_depth_;

  const bool is_paired = method_ == Method::kPaired;
  rows_ = layout.add<int8_t>(rows * pitch_);
  offsets_ = layout.add<int32_t>(rows * spans_);
  widened_ = layout.add<int8_t>(is_paired ? 2 * kIntegerStrip * depth_ : 0);
  column_offsets_ = layout.add<int32_t>(kIntegerStrip);
}

float IntegerMultiplier::input_bias() const {
  return method_ == Method::kBytes ? ByteDots::kInputBias : 0;
}

const int8_t* IntegerMultiplier::panel_of(int64_t channel) const {
  return weight_.as<int8_t>() + channel / kPanelWidth * weight_.strides[0];
}

// Whatever lies between the runs is multiplied by zeros.
void IntegerMultiplier::pack(const int8_t* const* table, int64_t offset, int64_t rows,
                             std::byte* scratch) const {
  for (int64_t i = 0; i < source_.segments; ++i) {
    copy_runs(table + i * rows, offset, rows, source_.length, static_cast<uint8_t>(input_bias()),
              rows_.in(scratch) + i * segment_depth_, pitch_);
  }
  if (method_ == Method::kNibbles) {
    sum_spans(rows, scratch);
  } else if (kWidens) {
    widen_rows(rows, scratch);
  }
}

void IntegerMultiplier::sum_spans(int64_t rows, std::byte* scratch) const {
  int32_t* offsets = offsets_.in(scratch);
  for (int64_t row = 0; row < rows; ++row) {
    const int8_t* x = rows_.in(scratch) + row * pitch_;
    for (int64_t span = 0; span < spans_; ++span) {
      int32_t sum = 0;
      const int64_t end = std::min((span + 1) * span_depth_, depth_);
      for (int64_t k = span * span_depth_; k < end; k += NibbleDots::kDepth) {
        // Eight at a time: made unsigned, added in pairs, and gathered by a multiplication.
        constexpr uint64_t kOnes = 0x0001'0001'0001'0001;
        uint64_t bytes = 0;
        __builtin_memcpy(&bytes, x + k, sizeof bytes);
        bytes ^= 0x8080 * kOnes;
        const uint64_t pairs = (bytes & 0xFF * kOnes) + (bytes >> 8 & 0xFF * kOnes);
        sum += static_cast<int32_t>(pairs * kOnes >> 48) - 8 * 128;
      }
      offsets[span * max_rows_ + row] = NibbleDots::word_for(-kNibbleBias * sum);
    }
  }
}

void IntegerMultiplier::widen_rows([[maybe_unused]] int64_t rows,
                                   [[maybe_unused]] std::byte* scratch) const {
#ifndef RUSHLIGHT_MULTIPLIES_BYTES
  const int64_t plane = plane_;
  const Ints last =
      as_ints(select(first_lanes(kLanes - (plane - depth_) / 4), as_floats(~Ints{}), zeros()));
  int8_t* x = rows_.in(scratch);
  int32_t* offsets = offsets_.in(scratch);
  for (int64_t row = 0; row < rows; ++row, x += 2 * plane) {
    Ints sum = {};
    const auto widen = [&](int64_t k, Ints bytes) RUSHLIGHT_INLINE_LAMBDA {
      store_ints(reinterpret_cast<Ints>(even_bytes(bytes)), x + k);
      store_ints(reinterpret_cast<Ints>(odd_bytes(bytes)), x + k + plane);
      sum -= pair_products(even_bytes(bytes), odd_bytes(bytes));
    };
    int64_t k = 0;
    for (; k + kVectorBytes < plane; k += kVectorBytes) widen(k, load_ints(x + k));
    if (k < plane) widen(k, load_ints(x + k) & last);
    if (method_ == Method::kPaired) offsets[row] = static_cast<int32_t>(sum_of_lanes(sum));
  }
#endif
}

void IntegerMultiplier::widen_strip([[maybe_unused]] const WeightStrip& strip,
                                    [[maybe_unused]] std::byte* scratch) const {
#ifndef RUSHLIGHT_MULTIPLIES_BYTES
  int8_t* to = widened_.in(scratch);
  for (int64_t column = 0; column < strip.vectors * kLanes; column += kPanelWidth) {
    const int8_t* from = panel_of(strip.channel + column);
    Ints sums[kVectorsPerPanel] = {};
    for (int64_t lines = depth_ / 4; lines > 0; --lines, from += kLineBytes, to += 2 * kLineBytes) {
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectorsPerPanel; ++v) {
        const auto [even, odd] = ByteDots::weights(from + v * kVectorBytes);
        store_ints(reinterpret_cast<Ints>(even), to + v * kVectorBytes);
        store_ints(reinterpret_cast<Ints>(odd), to + v * kVectorBytes + kLineBytes);
        add_pair_products(sums[v], even, odd);
      }
    }
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectorsPerPanel; ++v)
      store_ints(-sums[v], column_offsets_.in(scratch) + column + v * kLanes);
  }
#endif
}

WeightStrip IntegerMultiplier::open(int64_t channel, int64_t columns, int64_t rows,
                                    std::byte* scratch) const {
  // After the last strip comes the memory behind the weight, which is likely to hold the next
  // layer's.
  const auto next = reinterpret_cast<uintptr_t>(panel_of(round_up(channel + columns, kPanelWidth)));
  const int64_t step = ceil_div<int64_t>(kVectorBytes, ceil_div<int64_t>(rows, ByteDots::kRows));
  const uintptr_t end = next + ceil_div(columns, kPanelWidth) * weight_.strides[0];
  const WeightStrip strip = {channel, ceil_div<int64_t>(columns, kLanes), {next, end, step}};
  if (method_ == Method::kPaired) widen_strip(strip, scratch);
  return strip;
}

void IntegerMultiplier::multiply(WeightStrip& strip, int64_t first_row, int64_t rows, int32_t* sums,
                                 std::byte* scratch) const {
  Tiles tiles = {.lhs = rows_.in(scratch) + first_row * pitch_,
                 .pitch = pitch_,
                 .plane = plane_,
                 .depth = depth_,
                 .spans = spans_,
                 .span_depth = span_depth_,
                 .offsets = offsets_.in(scratch) + first_row,
                 .offset_pitch = max_rows_,
                 .rhs = panel_of(strip.channel),
                 .panel_stride = weight_.strides[0],
                 .column_offsets = column_offsets_.in(scratch),
                 .spans_per_group = spans_per_group_,
                 .sums = sums,
                 .ahead = &strip.ahead};
  if (scales_ != nullptr) {
    tiles.scale_size = size_of(scales_->dtype);
    tiles.scale_panel_stride = scales_->strides[0] * tiles.scale_size;
    tiles.scales =
        scales_->as<std::byte>() + strip.channel / kPanelWidth * tiles.scale_panel_stride;
  }
  if (scales_ != nullptr || spans_ > 1) std::fill_n(sums, rows * kIntegerStrip, 0);

  if (method_ == Method::kNibbles) return multiply_strip<NibbleDots>(tiles, rows, strip.vectors);
#ifndef RUSHLIGHT_MULTIPLIES_BYTES
  if (method_ == Method::kPaired) {
    tiles.rhs = widened_.in(scratch);
    tiles.panel_stride = 2 * kPanelWidth * depth_;
    return multiply_strip<PairedDots>(tiles, rows, strip.vectors);
  }
#endif
  multiply_strip<ByteDots>(tiles, rows, strip.vectors);
}

RUSHLIGHT_END_ISA
