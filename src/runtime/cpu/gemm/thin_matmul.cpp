#include "runtime/cpu/gemm/thin_matmul.h"

#include "runtime/cpu/gemm/matrices.h"
#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/simd/typed_vectors.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Up to these many multiply-adds, scalar or on one vector, a GEMM's set-up takes longer.
constexpr int64_t kTinyProduct = 256;
// With more rows and columns than this, packing for the tiles repays itself.
constexpr int64_t kMaxDots = 3;

struct ProductSizes {
  int64_t rows, depth, columns;
};

template <class T>
RUSHLIGHT_INLINE T dot_product(const T* a, const T* b, int64_t depth) {
  constexpr int64_t kWidth = kLanesOf<T>;
  const auto add = [=](VectorOf<T>& sum, int64_t i) RUSHLIGHT_INLINE_LAMBDA {
    sum = multiply_add(load_vector(a + i), load_vector(b + i), sum);
  };
  const int64_t last = depth - kWidth;
  VectorOf<T> sums[4] = {
      last_lanes(load_vector(a + last) * load_vector(b + last), depth % kWidth, T{0})};
  int64_t i = 0;
  for (; i + 4 * kWidth <= depth; i += 4 * kWidth) {
    RUSHLIGHT_UNROLL
    for (int n = 0; n < 4; ++n) add(sums[n], i + n * kWidth);
  }
  for (; i <= last; i += kWidth) add(sums[1], i);
  return join_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]),
                    [](auto x, auto y) RUSHLIGHT_INLINE_LAMBDA { return x + y; });
}

template <class T>
using ThinProduct = void (*)(const Matrix<const T>& a, const Matrix<const T>& b,
                             const Matrix<T>& out, const ProductSizes& sizes);

template <class T>
void multiply_by_dots(const Matrix<const T>& a, const Matrix<const T>& b, const Matrix<T>& out,
                      const ProductSizes& sizes) {
  for (int64_t i = 0; i < sizes.rows; ++i) {
    for (int64_t j = 0; j < sizes.columns; ++j)
      *out.at(i, j) = dot_product(a.at(i, 0), b.at(0, j), sizes.depth);
  }
}

template <class T>
void multiply_scalars(const Matrix<const T>& a, const Matrix<const T>& b, const Matrix<T>& out,
                      const ProductSizes& sizes) {
  for (int64_t i = 0; i < sizes.rows; ++i) {
    for (int64_t j = 0; j < sizes.columns; ++j) {
      T sum = 0;
      for (int64_t k = 0; k < sizes.depth; ++k) sum += *a.at(i, k) * *b.at(k, j);
      *out.at(i, j) = sum;
    }
  }
}

// A row of b, and of the result, fits in a vector.
void multiply_short_rows(const Matrix<const float>& a, const Matrix<const float>& b,
                         const Matrix<float>& out, const ProductSizes& sizes) {
  const FirstLanes lanes(sizes.columns);
  for (int64_t i = 0; i < sizes.rows; ++i) {
    Vec sum = zeros();
    for (int64_t k = 0; k < sizes.depth; ++k)
      sum = mul_add(splat(*a.at(i, k)), lanes.read(b.at(k, 0)), sum);
    lanes.write(sum, out.at(i, 0));
  }
}

// An item is a row of the result, or with `is_turned` a column.
template <class T>
Step& plan_products(const Op::Matmul& op, Planner& planner, ProductSizes sizes, bool is_turned,
                    ThinProduct<T> product) {
  LoopNest& batches = nest_of(planner, {&op.out, &op.a, &op.b});
  batches.add_leading(op.out.rank - 2);
  if (is_turned) std::swap(sizes.rows, sizes.columns);
  const auto run = [=, &op, &batches](Range items, Scratch&) {
    int64_t first = items.begin % sizes.rows;
    int64_t left = items.size();
    batches.for_each(
        {items.begin / sizes.rows, ceil_div(items.end, sizes.rows)}, [&](const Offsets& at) {
          Matrix<const T> a = matrix_of<const T>(op.a, at[1]), b = matrix_of<const T>(op.b, at[2]);
          Matrix<T> out = matrix_of<T>(op.out, at[0]);
          if (is_turned) {
            a = std::exchange(b, a.transposed()).transposed();
            out = out.transposed();
          }
          const int64_t rows = std::min(sizes.rows - first, left);
          product(a.from(first, 0), b, out.from(first, 0), {rows, sizes.depth, sizes.columns});
          first = 0;
          left -= rows;
        });
  };
  return planner.step(planner.ranges_of(batches.count() * sizes.rows), run);
}

template <class T>
Step* plan_thin(const Op::Matmul& op, Planner& planner) {
  const int last = op.out.rank - 1;
  const ProductSizes sizes = {op.out.sizes[last - 1], op.a.sizes[last], op.out.sizes[last]};
  const int64_t lhs_size = sizes.rows * sizes.depth;
  const bool are_dots = op.a.strides[last] == 1 && op.b.strides[last - 1] == 1 &&
                        sizes.depth >= kLanesOf<T> &&
                        std::min(sizes.rows, sizes.columns) <= kMaxDots;
  const bool is_tiny = lhs_size <= kTinyProduct && lhs_size * sizes.columns <= kTinyProduct;
  ThinProduct<T> product = are_dots ? multiply_by_dots<T> : is_tiny ? multiply_scalars<T> : nullptr;
  if constexpr (std::is_same_v<T, float>) {
    if (!are_dots && lhs_size <= kTinyProduct && sizes.columns <= kLanes && op.b.strides[last] == 1)
      product = multiply_short_rows;
  }
  if (product == nullptr) return nullptr;
  return &plan_products<T>(op, planner, sizes, are_dots && sizes.columns > sizes.rows, product);
}

}  // namespace

Step* plan_thin_matmul(const Op::Matmul& op, Planner& planner) {
  switch (op.out.dtype) {
    case DType::kF32: return plan_thin<float>(op, planner);
    case DType::kF64: return plan_thin<double>(op, planner);
    default: return nullptr;
  }
}

RUSHLIGHT_END_ISA
