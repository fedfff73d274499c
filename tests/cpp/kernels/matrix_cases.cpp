// LU factors, triangular solves, and the products that do not run on the float32 GEMM.
#include <algorithm>
#include <cmath>

#include "kernels/cases.h"

namespace rushlight::test {
namespace {

const Storage kColumnMajor = {.order = {0, 2, 1}, .gap = 1};

Tolerance in_precision_of(DType dtype, Tolerance for_floats) {
  const double share = dtype == DType::kF32 ? 1 : dtype == DType::kF64 ? 0x1p-29 : 0;
  return {for_floats.absolute * share, for_floats.relative * share};
}

// Each column has one element that outweighs the rest, `shift` rows below the diagonal in a circle.
// So rounding cannot change a pivot, and the errors do not grow.
Operand well_conditioned(DType dtype, const Shape& shape, const Storage& storage, int64_t shift) {
  const int64_t rows = shape[1], columns = shape[2];
  return Operand(dtype, shape, storage).filled([=](int64_t at, double x) {
    const bool is_pivot = (at % columns + shift) % std::min(rows, columns) == at / columns % rows &&
                          at % columns < rows;
    return is_pivot ? std::copysign(2, x) : x / static_cast<double>(rows);
  });
}

}  // namespace

void add_plain_matmul_cases(Cases& cases) {
  for (const Shape& sizes : std::vector<Shape>{
           {3, 1, 1, 1}, {2, 7, 0, 5}, {2, 3, 67, 83}, {1, 410, 38, 33}, {1, 9, 1100, 16}}) {
    for (const Storage& storage : {with_gaps(), kColumnMajor, Storage{.step = 2}}) {
      const auto bytes = [&](int64_t rows, int64_t columns) {
        return Operand(DType::kI8, {sizes[0], rows, columns}, storage)
            .filled([](int64_t at, double) { return at * at % 257 % 256 - 128; });
      };
      cases.push_back({"int8" + text_of(sizes),
                       {bytes(sizes[1], sizes[2]), bytes(sizes[2], sizes[3])},
                       Operand(DType::kI32, {sizes[0], sizes[1], sizes[3]}, with_gaps())});
    }
  }
  for (const DType dtype : {DType::kF32, DType::kF64, DType::kI32, DType::kI64}) {
    for (const Shape& sizes : std::vector<Shape>{{70, 4, 4, 4},
                                                 {5, 3, 3, 1},
                                                 {2, 7, 0, 5},
                                                 {1, 1, 131, 1},
                                                 {1, 2, 19, 2100},
                                                 {2, 1, 19, 107},
                                                 {2, 90, 67, 2},
                                                 {1, 9, 140, 64},
                                                 {2, 20, 37, 45}}) {
      for (const Storage& storage : {with_gaps(), kColumnMajor}) {
        Operand a(dtype, {sizes[0], sizes[1], sizes[2]});
        // Large enough that their sums wrap.
        if (!is_float(dtype))
          a.filled([&](int64_t, double x) { return x * (dtype == DType::kI32 ? 0x1p23 : 0x1p55); });
        cases.push_back({std::string(name_of(dtype)) + text_of(sizes),
                         {a, Operand(dtype, {sizes[0], sizes[2], sizes[3]}, storage)},
                         Operand(dtype, {sizes[0], sizes[1], sizes[3]}, with_gaps()),
                         {},
                         in_precision_of(dtype, sum_of(sizes[2]))});
      }
    }
  }
}

Cases lu_cases() {
  Cases cases;
  for (const DType dtype : {DType::kF32, DType::kF64}) {
    const auto add = [&](const std::string& name, const Operand& a, const Storage& to) {
      const auto& sizes = a.view().sizes;
      const Shape shape = {sizes[0], sizes[1] + 1, sizes[2]};
      cases.push_back({name + text_of(shape),
                       {a},
                       Operand(dtype, shape, to),
                       {},
                       in_precision_of(dtype, {kRounding, 32 * kRounding})});
    };
    for (const Shape& shape : std::vector<Shape>{{200, 4, 4},
                                                 {21, 7, 3},
                                                 {9, 3, 8},
                                                 {2, 1, 1},
                                                 {2, 5, 5},
                                                 {1, 17, 17},
                                                 {2, 83, 83},
                                                 {1, 50, 19},
                                                 {1, 19, 70}}) {
      add("", well_conditioned(dtype, shape, {}, 3), with_gaps());
      add("column-major ", well_conditioned(dtype, shape, kColumnMajor, 1), kColumnMajor);
    }
    add("no rows ", Operand(dtype, {2, 0, 20}), {});
    for (const int64_t count : {1, 20}) {
      add("singular ", Operand(dtype, {count, 3, 3}).filled({1, 2, 4, 2, 4, 8, 4, 8, 1}), {});
      add("ties ", Operand(dtype, {count, 2, 2}).filled({1, 2, -1, 3}), {});
      add("not finite ", Operand(dtype, {count, 2, 2}).filled({0, 2, NAN, 3}), {});
    }
  }
  return cases;
}

Cases triangular_solve_cases() {
  Cases cases;
  for (const DType dtype : {DType::kF32, DType::kF64}) {
    for (const Shape& shape :
         std::vector<Shape>{{200, 4, 4}, {19, 7, 2}, {2, 1, 1}, {1, 45, 1}, {2, 27, 150}}) {
      for (int64_t form = 0; form < 8; ++form) {
        const int64_t is_upper = form & 1, is_unit = form >> 1 & 1, rows = shape[1];
        const Storage storage = form % 3 == 0 ? kColumnMajor : with_gaps();
        // What must not be read is NaN.
        const Operand a = well_conditioned(dtype, {shape[0], rows, rows}, storage, 0)
                              .filled([=](int64_t at, double x) {
                                const int64_t above = at % rows - at / rows % rows;
                                return (is_upper != 0 ? above : -above) >= is_unit ? x : NAN;
                              });
        Case& test = cases.emplace_back(Case{text_of(shape) + " in form " + std::to_string(form),
                                             {a, Operand(dtype, shape, storage)},
                                             Operand(dtype, shape, storage),
                                             {is_upper, is_unit},
                                             in_precision_of(dtype, {32 * kRounding, 0})});
        if (form < 4) continue;
        test.inputs.push_back(
            Operand(DType::kI64, {shape[0], rows - form / 6}).filled([=](int64_t at, double) {
              return at * 7 % rows;
            }));
      }
    }
  }
  for (const double pivot : {-1, 3}) {
    cases.push_back(
        {"a pivot outside",
         {floats({3, 3}), floats({3, 2}), Operand(DType::kI64, {3}).filled({0, pivot, 2})},
         floats({3, 2}),
         {0, 1}});
    cases.back().fails = true;
  }
  return cases;
}

}  // namespace rushlight::test
