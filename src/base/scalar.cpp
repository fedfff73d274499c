#include "base/scalar.h"

#include <limits>

#include "base/half.h"

namespace rushlight {
namespace {

int64_t truncate(double value) {
  const bool fits = value >= -0x1p63 && value < 0x1p63;
  return fits ? static_cast<int64_t>(value) : std::numeric_limits<int64_t>::min();
}

int64_t wrap(int64_t value, DType dtype) {
  switch (dtype) {
    case DType::kBool: return value != 0 ? 1 : 0;
    case DType::kU8: return static_cast<uint8_t>(value);
    case DType::kI8: return static_cast<int8_t>(value);
    case DType::kI16: return static_cast<int16_t>(value);
    case DType::kI32: return static_cast<int32_t>(value);
    default: return value;
  }
}

// An int64 must reach float in one rounding, not by way of double.
template <class Number>
double round_to(Number value, DType dtype) {
  switch (dtype) {
    case DType::kF16: return f16_to_float(float_to_f16(static_cast<float>(value)));
    case DType::kBF16: return bf16_to_float(float_to_bf16(static_cast<float>(value)));
    case DType::kF32: return static_cast<float>(value);
    default: return static_cast<double>(value);
  }
}

template <class Element, class Number>
void put(const TensorView& tensor, int64_t offset, Number value) {
  tensor.as<Element>()[offset] = static_cast<Element>(value);
}

}  // namespace

Scalar convert(Scalar value, DType from, DType to) {
  if (is_float(to)) {
    return Scalar::of_real(is_float(from) ? round_to(value.real(), to)
                                          : round_to(value.integer(), to));
  }
  if (!is_float(from)) return Scalar::of_integer(wrap(value.integer(), to));
  if (to == DType::kBool) return Scalar::of_integer(value.real() != 0 ? 1 : 0);
  return Scalar::of_integer(wrap(truncate(value.real()), to));
}

Scalar load(const TensorView& tensor, int64_t offset) {
  switch (tensor.dtype) {
    case DType::kBool: return Scalar::of_integer(tensor.as<uint8_t>()[offset] != 0 ? 1 : 0);
    case DType::kU8: return Scalar::of_integer(tensor.as<uint8_t>()[offset]);
    case DType::kI8: return Scalar::of_integer(tensor.as<int8_t>()[offset]);
    case DType::kI16: return Scalar::of_integer(tensor.as<int16_t>()[offset]);
    case DType::kI32: return Scalar::of_integer(tensor.as<int32_t>()[offset]);
    case DType::kI64: return Scalar::of_integer(tensor.as<int64_t>()[offset]);
    case DType::kF16: return Scalar::of_real(f16_to_float(tensor.as<uint16_t>()[offset]));
    case DType::kBF16: return Scalar::of_real(bf16_to_float(tensor.as<uint16_t>()[offset]));
    case DType::kF32: return Scalar::of_real(tensor.as<float>()[offset]);
    case DType::kF64: return Scalar::of_real(tensor.as<double>()[offset]);
  }
  return {};
}

void store(const TensorView& tensor, int64_t offset, Scalar value) {
  const auto single = static_cast<float>(value.real());
  switch (tensor.dtype) {
    case DType::kBool: return put<uint8_t>(tensor, offset, value.integer() != 0);
    case DType::kU8: return put<uint8_t>(tensor, offset, value.integer());
    case DType::kI8: return put<int8_t>(tensor, offset, value.integer());
    case DType::kI16: return put<int16_t>(tensor, offset, value.integer());
    case DType::kI32: return put<int32_t>(tensor, offset, value.integer());
    case DType::kI64: return put<int64_t>(tensor, offset, value.integer());
    case DType::kF16: return put<uint16_t>(tensor, offset, float_to_f16(single));
    case DType::kBF16: return put<uint16_t>(tensor, offset, float_to_bf16(single));
    case DType::kF32: return put<float>(tensor, offset, single);
    case DType::kF64: return put<double>(tensor, offset, value.real());
  }
}

}  // namespace rushlight
