#include <cmath>

#include "kernels/cases.h"

namespace rushlight::test {
namespace {

Case fft(DType dtype, int64_t rows, int64_t length, int64_t bins, bool is_complex) {
  // A bin is about sqrt(length) in size, and is rounded a few times in each pass.
  const auto n = static_cast<double>(length);
  // In float64, the reference's own sum of n terms is the larger part of the difference.
  const double error = dtype == DType::kF32
                           ? 4 * kRounding * std::sqrt(n) * std::log2(2 * n)
                           : 0x1p-53 * (4 * std::sqrt(n) * std::log2(2 * n) + 4 * n);
  Case test = {std::string(name_of(dtype)) + text_of({rows, length, bins}) +
                   (is_complex ? ", complex" : ", real"),
               {Operand(dtype, {rows, length}, with_gaps())},
               Operand(dtype, {2, rows, bins},
                       {.order = {1, is_complex ? 2 : 0, is_complex ? 0 : 2}, .gap = 1}),
               {bins},
               {error, 0}};
  if (is_complex)
    test.inputs.push_back(Operand(dtype, {rows, length}, {.order = {1, 0}}).flipped(1));
  return test;
}

Case inverse_real_fft(DType dtype, int64_t rows, int64_t length, const Storage& storage) {
  const Shape bins = {rows, length / 2 + 1};
  Case test = fft(dtype, rows, length, bins[1], false);
  test.inputs = {Operand(dtype, bins, storage), Operand(dtype, bins, storage)};
  test.output = Operand(dtype, {rows, length}, storage);
  test.integers = {length};
  test.tolerance.absolute *= 2;  // Each frequency stands for two.
  return test;
}

}  // namespace

Cases fft_cases() {
  Cases cases;
  for (const DType dtype : {DType::kF32, DType::kF64}) {
    for (const int64_t length : {1, 2, 3, 4, 8, 30, 31, 37, 49, 74}) {
      cases.push_back(fft(dtype, 1, length, length, true));
      cases.push_back(fft(dtype, 19, length, length / 2 + 1, false));
    }
    cases.push_back(fft(dtype, 2, 400, 201, false));
    cases.push_back(fft(dtype, 3, 211, 211, true));
    cases.push_back(fft(dtype, 5, 8209, 3, true));
    cases.push_back(fft(dtype, 37, 360, 360, false));
    cases.push_back(fft(dtype, 3, 64, 5, false));
    for (const bool is_complex : {false, true}) {  // Along a middle axis.
      Case& test = cases.emplace_back(fft(dtype, 1, 20, 11, is_complex));
      for (Operand& part : test.inputs) part = Operand(dtype, {3, 18, 20}, {.order = {0, 2, 1}});
      test.output = Operand(dtype, {2, 3, 18, 11}, {.order = {1, 3, 2, 0}});
    }
    Case& paired = cases.emplace_back(fft(dtype, 21, 48, 25, false));
    paired.output = Operand(dtype, {2, 21, 25}, {.order = {1, 2, 0}});
  }
  return cases;
}

Cases inverse_real_fft_cases() {
  Cases cases;
  for (const DType dtype : {DType::kF32, DType::kF64}) {
    for (const int64_t length : {8, 1, 2, 3, 30, 37, 49, 74}) {
      cases.push_back(inverse_real_fft(dtype, 19, length, with_gaps()));
      cases.push_back(inverse_real_fft(dtype, 2, length, {.order = {1, 0}}));
    }
    cases.push_back(inverse_real_fft(dtype, 35, 200, {}));
  }
  return cases;
}

}  // namespace rushlight::test
