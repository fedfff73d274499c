#include "compiler/import/pt2/dtypes.h"

namespace rushlight::pt2 {
namespace {

using aten::ScalarType;

struct Row {
  int64_t number;
  std::string_view name;
  std::string_view storage_class;
  std::optional<ScalarType> type;
};

constexpr Row kRows[] = {
    {1, "uint8", "ByteStorage", ScalarType{DType::kU8}},
    {2, "int8", "CharStorage", ScalarType{DType::kI8}},
    {3, "int16", "ShortStorage", ScalarType{DType::kI16}},
    {4, "int32", "IntStorage", ScalarType{DType::kI32}},
    {5, "int64", "LongStorage", ScalarType{DType::kI64}},
    {6, "float16", "HalfStorage", ScalarType{DType::kF16}},
    {7, "float32", "FloatStorage", ScalarType{DType::kF32}},
    {8, "float64", "DoubleStorage", ScalarType{DType::kF64}},
    {9, "complex32", "", ScalarType{DType::kF16, true}},
    {10, "complex64", "ComplexFloatStorage", ScalarType{DType::kF32, true}},
    {11, "complex128", "ComplexDoubleStorage", ScalarType{DType::kF64, true}},
    {12, "bool", "BoolStorage", ScalarType{DType::kBool}},
    {13, "bfloat16", "BFloat16Storage", ScalarType{DType::kBF16}},
    {28, "uint16"},
    {29, "float8_e4m3fn"},
    {30, "float8_e5m2"},
    {31, "float8_e4m3fnuz"},
    {32, "float8_e5m2fnuz"},
    {33, "float8_e8m0fnu"},
    {34, "uint32"},
    {35, "uint64"},
};

}  // namespace

TorchDType dtype_from_schema(int64_t number) {
  for (const Row& row : kRows) {
    if (row.number == number) return {std::string(row.name), row.type};
  }
  return {"number " + std::to_string(number)};
}

TorchDType dtype_from_pickle(std::string_view global) {
  const std::string_view name = global.substr(global.rfind('.') + 1);
  for (const Row& row : kRows) {
    if (!name.empty() && (name == row.name || name == row.storage_class)) {
      return {std::string(row.name), row.type};
    }
  }
  return {std::string(name)};
}

}  // namespace rushlight::pt2
