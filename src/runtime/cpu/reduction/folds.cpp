#include "runtime/cpu/reduction/folds.h"

#include <algorithm>
#include <limits>

#include "runtime/cpu/simd/typed_vectors.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// With `kSquares`, the terms are the elements' squares, each rounded to a float.
template <class Element, class Total, Combiner kCombiner, bool kSquares = false>
struct Folding {
  using Totals = VectorOf<Total>;
  static constexpr int64_t kWidth = kLanesOf<Total>;

  static constexpr Total identity() {
    using Limits = std::numeric_limits<Total>;
    if (kCombiner == Combiner::kMax)
      return Limits::has_infinity ? -Limits::infinity() : Limits::min();
    if (kCombiner == Combiner::kMin)
      return Limits::has_infinity ? Limits::infinity() : Limits::max();
    return kCombiner == Combiner::kProduct ? 1 : 0;
  }

  struct Join {
    template <class V>
    RUSHLIGHT_INLINE V operator()(V total, V next) const {
      if constexpr (std::is_same_v<V, RawFloats>) {
        const Vec a = Vec{total}, b = Vec{next};
        return reinterpret_cast<V>(
            as_ints(kCombiner == Combiner::kMax ? maximum(a, b) : minimum(a, b)));
      } else if constexpr (kCombiner == Combiner::kSum) {
        return total + next;
      } else if constexpr (kCombiner == Combiner::kProduct) {
        return total * next;
      } else {
        const V best = (kCombiner == Combiner::kMax ? next > total : next < total) ? next : total;
        return next != next ? next : best;  // NOLINT(*-redundant-expression): a NaN wins.
      }
    }
  };
  static constexpr Join kJoin = {};

  RUSHLIGHT_INLINE static Totals read(const Element* from) {
    if constexpr (std::is_same_v<Element, Total>) {
      return load_vector(from);
    } else if constexpr (kSquares) {
      using Floats [[gnu::vector_size(kWidth * sizeof(float))]] = float;
      Floats x;
      __builtin_memcpy(&x, from, sizeof x);
      x *= x;
      return load_widened(reinterpret_cast<const float*>(&x));
    } else {
      return load_widened(from);
    }
  }
  RUSHLIGHT_INLINE static Total term(Element x) { return kSquares ? x * x : x; }

  static void start(void* totals, int64_t count) {
    for (int64_t i = 0; i < count; i += kWidth)
      store_vector(splat_vector(identity()), static_cast<Total*>(totals) + i);
  }

  // The row fills a vector.
  RUSHLIGHT_INLINE static Total of_row(const Element* x, int64_t length) {
    const Totals start = splat_vector(identity());
    Totals a = last_lanes(read(x + length - kWidth), length & (kWidth - 1), identity());
    Totals b = start, c = start, d = start;
    int64_t i = 0;
    for (; i + 4 * kWidth <= length; i += 4 * kWidth) {
      a = kJoin(a, read(x + i));
      b = kJoin(b, read(x + i + kWidth));
      c = kJoin(c, read(x + i + 2 * kWidth));
      d = kJoin(d, read(x + i + 3 * kWidth));
    }
    for (; i + kWidth <= length; i += kWidth) b = kJoin(b, read(x + i));
    return join_lanes(kJoin(kJoin(a, b), kJoin(c, d)), kJoin);
  }

  static void along(const Plane& values, int64_t rows, int64_t columns, void* totals) {
    const auto* x = static_cast<const Element*>(values.data);
    for (Total& total : std::span(static_cast<Total*>(totals), rows)) {
      Total next = total;
      if (columns >= kWidth) {
        next = kJoin(next, of_row(x, columns));
      } else {
        for (int64_t i = 0; i < columns % kWidth; ++i) next = kJoin(next, term(x[i]));
      }
      total = next;
      x += values.row_stride;
    }
  }

  template <int kRows>
  RUSHLIGHT_INLINE static void join_rows(const Element* x, int64_t stride, int64_t columns,
                                         Total* totals) {
    for (int64_t i = 0; i < columns; i += kWidth) {
      Totals total = load_vector(totals + i);
      RUSHLIGHT_UNROLL
      for (int row = 0; row < kRows; ++row) total = kJoin(total, read(x + row * stride + i));
      store_vector(total, totals + i);
    }
  }

  static void across(const Plane& values, int64_t rows, int64_t columns, void* memory) {
    const auto* x = static_cast<const Element*>(values.data);
    auto* totals = static_cast<Total*>(memory);
    const int64_t stride = values.row_stride;
    if (columns < kWidth) {
      for (int64_t i = 0; i < columns; ++i) {
        for (int64_t row = 0; row < rows; ++row)
          totals[i] = kJoin(totals[i], term(x[row * stride + i]));
      }
      return;
    }
    // The last columns are totalled apart, in a vector that overlaps the one before.
    const int64_t whole = columns & -kWidth;
    const int64_t last = columns - kWidth;
    Totals end = load_vector(totals + last);
    for (int64_t row = 0; row < rows;) {
      const int64_t height = row + 4 <= rows ? 4 : 1;
      (height == 4 ? join_rows<4>(x, stride, whole, totals)
                   : join_rows<1>(x, stride, whole, totals));
      for (int64_t i = 0; i < height && whole < columns; ++i)
        end = kJoin(end, read(x + i * stride + last));
      row += height;
      x += height * stride;
    }
    if (whole < columns) store_vector(end, totals + last);
  }
};

template <class F>
constexpr Fold fold_of(DType total_type) {
  return {total_type, F::start, F::along, F::across};
}

template <class Element, class Total, Combiner kCombiner, DType kTotalType>
constexpr Fold kFold = fold_of<Folding<Element, Total, kCombiner>>(kTotalType);

// Sums and products take the elements as `Term`, and total them in `Wide`.
template <class Element, DType kType, class Term, class Wide, DType kWideType>
const Fold& fold_of_numbers(Combiner combiner) {
  switch (combiner) {
    case Combiner::kMax: return kFold<Element, Element, Combiner::kMax, kType>;
    case Combiner::kMin: return kFold<Element, Element, Combiner::kMin, kType>;
    case Combiner::kProduct: return kFold<Term, Wide, Combiner::kProduct, kWideType>;
    default: return kFold<Term, Wide, Combiner::kSum, kWideType>;
  }
}

}  // namespace

const Fold& fold_for(DType dtype, Combiner combiner) {
  using enum DType;
  switch (dtype) {
    case kF32: return fold_of_numbers<float, kF32, float, double, kF64>(combiner);
    case kF64: return fold_of_numbers<double, kF64, double, double, kF64>(combiner);
    case kI64: return fold_of_numbers<int64_t, kI64, uint64_t, uint64_t, kI64>(combiner);
    default:
      return combiner == Combiner::kMax ? kFold<uint8_t, uint8_t, Combiner::kMax, kBool>
                                        : kFold<uint8_t, uint8_t, Combiner::kMin, kBool>;
  }
}

const Fold& sum_of_squares() {
  static constexpr Fold kSquares =
      fold_of<Folding<float, double, Combiner::kSum, true>>(DType::kF64);
  return kSquares;
}

RUSHLIGHT_END_ISA
