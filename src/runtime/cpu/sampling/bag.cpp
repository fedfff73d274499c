// Bags of a table's rows. A piece of a bag's total stays in registers while its rows stream past.
#include <algorithm>
#include <cmath>

#include "runtime/cpu/positions.h"
#include "runtime/cpu/simd/bundle.h"
#include "runtime/cpu/simd/integers.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// The rows that are on their way from memory at one time.
constexpr int64_t kRowsAhead = 16;

RUSHLIGHT_INLINE Bundle maximum(const Bundle& a, const Bundle& b) {
  Bundle result;
  RUSHLIGHT_UNROLL
  for (int i = 0; i < kBundleSize; ++i)
    result.parts[i] = RUSHLIGHT_ISA::maximum(a.parts[i], b.parts[i]);
  return result;
}
using RUSHLIGHT_ISA::maximum;

RUSHLIGHT_INLINE Vec load_halves(const uint16_t* from, bool is_bf16) {
  if (!is_bf16) return load_f16(from);
  uint16_t __attribute__((vector_size(2 * kLanes))) halves;
  __builtin_memcpy(&halves, from, sizeof halves);
  return as_floats(__builtin_convertvector(halves, Ints) << 16);
}

// Gives the number of rows. `read(first element)` gives `V`, the piece of a row from `column` on.
template <class T, class V>
RUSHLIGHT_INLINE int64_t join_rows(const Op::Bag& op, Range range, int64_t column, V& total,
                                   const auto& read) {
  static constexpr float kOne = 1;
  const T* table = op.table.as<T>() + column;
  const int64_t stride = op.table.strides[0];
  const int64_t size = op.table.sizes[0];
  const int64_t* positions = op.positions.as<int64_t>();
  const int64_t step = op.positions.strides[0];
  const int64_t last = op.positions.sizes[0] - 1;
  const float* weights = op.weights != nullptr ? op.weights->as<float>() : &kOne;
  const int64_t weight_step = op.weights != nullptr ? op.weights->strides[0] : 0;
  const int64_t padding = op.padding;
  const bool is_max = op.combiner == Combiner::kMax;
  int64_t rows = range.size();
  for (int64_t i = range.begin; i < range.end; ++i) {
    const uintptr_t ahead = reinterpret_cast<uintptr_t>(table) +
                            positions[std::min(i + kRowsAhead, last) * step] * sizeof(T) * stride;
    RUSHLIGHT_UNROLL
    for (size_t at = 0; at < sizeof(V) / sizeof(float) * sizeof(T); at += kAlignment)
      __builtin_prefetch(reinterpret_cast<const void*>(ahead + at));  // NOLINT(*-int-to-ptr)
    const int64_t row = place_of(positions[i * step], size);
    if (row == padding) [[unlikely]] {
      --rows;
      continue;
    }
    const V values = read(table + row * stride);
    const Vec weight = splat(weights[i * weight_step]);
    if (is_max) {
      total = maximum(total, values * weight);
    } else {
      total = mul_add(values, weight, total);
    }
  }
  return rows;
}

void fill_bag(const Op::Bag& op, int64_t index) {
  const auto bound = [&](int64_t i) {
    return std::clamp<int64_t>(op.bounds.as<int64_t>()[i * op.bounds.strides[0]], 0,
                               op.positions.sizes[0]);
  };
  const Range range = {bound(index), bound(index + 1)};
  const int64_t width = op.out.sizes[1];
  const Vec start = splat(op.combiner == Combiner::kMax ? -INFINITY : 0);
  float* out = op.out.as<float>() + index * op.out.strides[0];
  int64_t rows = 0;
  int64_t column = 0;
  const bool is_float32 = op.table.dtype == DType::kF32;
  const bool is_bf16 = op.table.dtype == DType::kBF16;
  for (; column + kBundleSize * kLanes <= width; column += kBundleSize * kLanes) {
    Bundle total;
    RUSHLIGHT_UNROLL
    for (Vec& part : total.parts) part = start;
    const auto read_floats = [](const float* from)
                                 RUSHLIGHT_INLINE_LAMBDA { return BundleLanes::read(from); };
    const auto read_halves = [is_bf16](const uint16_t* from) RUSHLIGHT_INLINE_LAMBDA {
      Bundle values;
      RUSHLIGHT_UNROLL
      for (int i = 0; i < kBundleSize; ++i)
        values.parts[i] = load_halves(from + i * kLanes, is_bf16);
      return values;
    };
    rows = is_float32 ? join_rows<float>(op, range, column, total, read_floats)
                      : join_rows<uint16_t>(op, range, column, total, read_halves);
    BundleLanes::write(total, out + column);
  }
  for (; column < width; column += kLanes) {
    const FirstLanes lanes(std::min<int64_t>(kLanes, width - column));
    Vec total = start;
    const auto read_floats = [&](const float* from)
                                 RUSHLIGHT_INLINE_LAMBDA { return lanes.read(from); };
    const auto read_halves = [&](const uint16_t* from) RUSHLIGHT_INLINE_LAMBDA {
      uint16_t halves[kLanes] = {};
      lanes.copy(from, halves);
      return load_halves(halves, is_bf16);
    };
    rows = is_float32 ? join_rows<float>(op, range, column, total, read_floats)
                      : join_rows<uint16_t>(op, range, column, total, read_halves);
    lanes.write(total, out + column);
  }
  if (rows <= 0) {
    std::fill_n(out, width, 0.0F);
  } else if (op.combiner == Combiner::kMean) {
    for_each_vector(width, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
      lanes.write(lanes.read(out + i) / splat(static_cast<float>(rows)), out + i);
    });
  }
}

}  // namespace

Step& bag(const Op::Bag& op, Planner& planner) {
  const auto fill = [&op](Range bags, Scratch&) {
    for (int64_t i = bags.begin; i < bags.end; ++i) fill_bag(op, i);
  };
  return planner.step(planner.ranges_of(op.out.sizes[0]), fill,
                      checking(op.positions, op.table, 0, false));
}

RUSHLIGHT_END_ISA
