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
  }
  return cases;
}

}  // namespace rushlight::test
