// The elementwise work around int8 tensors, as a chain of ops that each run on a whole tile of
// registers. Every instruction set gives the same results.
#pragma once

#include <bit>
#include <optional>

#include "runtime/cpu/elementwise/copy.h"
#include "runtime/cpu/elementwise/post_ops.h"
#include "runtime/cpu/simd/integers.h"
#include "runtime/cpu/simd/quantize.h"

RUSHLIGHT_BEGIN_ISA

/// The constant operands of a `quantize` or a `dequantize`.
struct QuantParams {
  float factor = 1;
  float zero_point = 0;
};

/// Those of `term`, if it is `op` and they are usual ones.
std::optional<QuantParams> conversion_in(ExpressionView terms, const Term& term, ScalarOp op);

/// A tensor that a chain reads, whose columns are adjacent.
struct ChainInput {
  int plane = 0;
  std::optional<QuantParams> from_int8;  ///< Without this, it is float32.
};

struct ChainLink {
  enum class Op : uint8_t {
    kAdd,
    kAddInt8,
    kMultiply,
    kScale,
    kAtLeast,
    kAtMost,
    kHardswish,
    kLeaky,
    kSilu
  };

  Op op;
  int plane;  ///< The other operand's, or 0 for none.
  /// A factor, a bound, a leaky ReLU's one slope, or the scale and zero point of an int8 operand.
  float a, b;
};

/// Which planes a chain may read. Plane 0 is the output, and has no bit.
struct ChainPlanes {
  int first_input;      ///< The plane of the expression's input 0.
  uint32_t dense;       ///< A bit for each whose columns are adjacent.
  uint32_t per_column;  ///< And for each of those whose rows are all the same.
};

class PostOpChain {
 public:
  /// One that stores its floats as they are.
  PostOpChain() = default;
  /// Takes as much of `terms` as it can, from `result` back to what is then `source()`.
  PostOpChain(ExpressionView terms, const Term& result, const ChainPlanes& planes);

  const Term* source() const { return source_; }
  bool gives_int8() const { return zero_point_.has_value(); }
  /// Whether it takes the same slopes for every row.
  bool has_slopes() const {
    return std::any_of(links_ + first_, links_ + end_, [](const ChainLink& link) {
      return link.op == ChainLink::Op::kLeaky && link.plane != 0;
    });
  }
  /// The input that `term` reads, directly or through a `dequantize`.
  static std::optional<ChainInput> input_of(ExpressionView terms, const Term& term,
                                            const ChainPlanes& planes);

  /// Removes the first link and gives its plane, if it is `op` with a plane that is `per_column`.
  int take_first(ChainLink::Op op, uint32_t per_column);
  /// Says that no value of the source is larger than `bound`, which may save an operation.
  /// `largest[i]` is the same for plane i, and may be infinite.
  void assume(float bound, const float* largest);

  /// Takes the first `rows` rows of a tile to `row` and `column` of plane 0. `last` covers the last
  /// vector of a row.
  template <int kRows, int kVectors, class Lanes>
  RUSHLIGHT_INLINE void store(Vec (&acc)[kRows][kVectors], int64_t rows, const Lanes& last,
                              const Plane* planes, int64_t row, int64_t column) const {
    for (const ChainLink* link = links_ + first_; link != links_ + end_; ++link) {
      const Plane& other = planes[link->plane];
      apply(*link, acc, rows, last, other, row * other.row_stride + column);
    }
    const int64_t stride = planes[0].row_stride;
    if (zero_point_) {
      store_quantized(acc, rows, last, static_cast<int8_t*>(planes[0].data) + row * stride + column,
                      stride);
      return;
    }
    float* out = static_cast<float*>(planes[0].data) + row * stride + column;
    for_each_acc(acc, rows, stride, last,
                 [&](Vec& value, int64_t at, const auto& lanes)
                     RUSHLIGHT_INLINE_LAMBDA { lanes.write(value, out + at); });
  }

 private:
  static constexpr int kMaxLinks = 10;

  template <int kRows, int kVectors, class Lanes>
  RUSHLIGHT_INLINE static void apply(const ChainLink& link, Vec (&acc)[kRows][kVectors],
                                     int64_t rows, const Lanes& last, const Plane& other,
                                     int64_t first) {
    const auto with_other = [&](const auto& function) RUSHLIGHT_INLINE_LAMBDA {
      for_each_acc(acc, rows, other.row_stride, last, function);
    };
    const auto with_constant = [&](const auto& function) RUSHLIGHT_INLINE_LAMBDA {
      const Vec a = splat(link.a);
      for_each_value(acc, [&](Vec& value) RUSHLIGHT_INLINE_LAMBDA { value = function(value, a); });
    };
    const auto floats = [&]() RUSHLIGHT_INLINE_LAMBDA {
      return static_cast<const float*>(other.data) + first;
    };
    switch (link.op) {
      case ChainLink::Op::kAdd: return add_to_acc(acc, rows, last, floats(), other.row_stride);
      case ChainLink::Op::kAddInt8: {
        const int8_t* bytes = static_cast<const int8_t*>(other.data) + first;
        const Vec scale = splat(link.a), zero_point = splat(link.b);
        return with_other([&](Vec& value, int64_t at, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
          value = value + from_levels(read_int8(lanes, bytes + at), scale, zero_point);
        });
      }
      case ChainLink::Op::kMultiply:
        return with_other(
            [factors = floats()](Vec& value, int64_t at, const auto& lanes)
                RUSHLIGHT_INLINE_LAMBDA { value = value * lanes.read(factors + at); });
      case ChainLink::Op::kScale:
        return with_constant([](Vec x, Vec a) RUSHLIGHT_INLINE_LAMBDA { return x * a; });
      case ChainLink::Op::kAtLeast:
        return with_constant([](Vec x, Vec a) RUSHLIGHT_INLINE_LAMBDA { return at_least(x, a); });
      case ChainLink::Op::kAtMost:
        return with_constant([](Vec x, Vec a) RUSHLIGHT_INLINE_LAMBDA { return at_most(x, a); });
      case ChainLink::Op::kHardswish: return apply_hardswish_times(acc, link.a);
      case ChainLink::Op::kLeaky:
        return apply_leaky(acc, last, link.a, link.plane != 0 ? floats() : nullptr);
      case ChainLink::Op::kSilu: return apply_silu_over(acc, link.a);
    }
  }

  // This and the next serve only results in int8, which do not show how they differ from the
  // reference by more than a level at a tie. Each takes in the factor that follows it.
  template <int kRows, int kVectors>
  RUSHLIGHT_INLINE static void apply_hardswish_times(Vec (&acc)[kRows][kVectors], float factor) {
    const Vec slope = splat(factor * (1.0F / 6)), half = splat(factor / 2), top = splat(factor);
    for_each_value(acc, [&](Vec& x) RUSHLIGHT_INLINE_LAMBDA {
      x = x * clamp(x * slope + half, zeros(), top);
    });
  }

  // Within 0.2%, or half a level. No operations are fused, since not every instruction set can.
  template <int kRows, int kVectors>
  RUSHLIGHT_INLINE static void apply_silu_over(Vec (&acc)[kRows][kVectors], float divisor) {
    // Volatile, as in apply_hardswish.
    static const volatile float kSlope = -std::numbers::log2e_v<float>;
    // With 1, these are a minimax fit of 2^f for |f| <= 1/2.
    const Vec c2 = splat(0.239864F * divisor), c1 = splat(0.702942F * divisor);
    const Vec one = splat(divisor), slope = splat(kSlope);
    for_each_value(acc, [&](Vec& x) RUSHLIGHT_INLINE_LAMBDA {
      x = x / (one + exp2_by(x * slope, [&](Vec f) RUSHLIGHT_INLINE_LAMBDA {
                 return (c2 * f + c1) * f + one;
               }));
    });
  }

  // Four vectors are narrowed at once, so a narrow tile takes several rows together.
  template <int kRows, int kVectors, class Lanes>
  RUSHLIGHT_INLINE void store_quantized(Vec (&acc)[kRows][kVectors], int64_t rows,
                                        const Lanes& last, int8_t* out, int64_t stride) const {
    constexpr int kWidth = std::bit_ceil(unsigned{kVectors});
    constexpr int kTogether = 4 / kWidth;
    const int16_t zero_point = *zero_point_;
    const RowOfBytes<kVectors> bytes(last);
    RUSHLIGHT_UNROLL
    for (int first = 0; first < kRows; first += kTogether) {
      if (first >= rows) return;
      Vec four[4];
      RUSHLIGHT_UNROLL
      for (int i = 0; i < 4; ++i)
        four[i] = acc[std::min(first + i / kWidth, kRows - 1)][std::min(i % kWidth, kVectors - 1)];
      const Ints levels = pack_levels(four, zero_point);
      [&]<int... kPart>(std::integer_sequence<int, kPart...>) RUSHLIGHT_INLINE_LAMBDA {
        ((first + kPart < kRows && first + kPart < rows ? bytes.template write<kPart>(levels, out)
                                                        : void(),
          out += stride),
         ...);
      }(std::make_integer_sequence<int, kTogether>());
    }
  }

  ChainLink links_[kMaxLinks];
  int first_ = kMaxLinks, end_ = kMaxLinks;
  std::optional<int16_t> zero_point_;  // Of an int8 result.
  const Term* source_ = nullptr;
};

RUSHLIGHT_END_ISA
