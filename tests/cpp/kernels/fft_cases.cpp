#include <cmath>

#include "kernels/cases.h"

namespace rushlight::test {
namespace {

Case fft(int64_t rows, int64_t length, int64_t bins, bool is_complex) {
  // A bin is about sqrt(length) in size, and is rounded a few times in each pass.
  const auto n = static_cast<double>(length);
  Case test = {
      text_of({rows, length, bins}) + (is_complex ? ", complex" : ", real"),
      {floats({rows, length}, with_gaps())},
      floats({2, rows, bins}, {.order = {1, is_complex ? 2 : 0, is_complex ? 0 : 2}, .gap = 1}),
      {bins},
      {4 * kRounding * std::sqrt(n) * std::log2(2 * n), 0}};
  if (is_complex) test.inputs.push_back(floats({rows, length}, {.order = {1, 0}}).flipped(1));
  return test;
}

}  // namespace

Cases fft_cases() {
  Cases cases;
  for (const int64_t length : {1, 2, 3, 4, 8, 30, 31, 37, 49, 74}) {
    cases.push_back(fft(1, length, length, true));
    cases.push_back(fft(19, length, length / 2 + 1, false));
  }
  cases.push_back(fft(2, 400, 201, false));
  cases.push_back(fft(3, 211, 211, true));
  cases.push_back(fft(5, 8209, 3, true));
  return cases;
}

}  // namespace rushlight::test
