#include "frontend/npy.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <vector>

#include "base/arithmetic.h"
#include "support/bytes.h"
#include "support/error.h"
#include "support/json_value.h"
#include "support/tensors.h"

namespace rushlight {
namespace {

struct ElementType {
  std::string_view code;  // NumPy's, without the byte order.
  std::string_view name;
  DType bits;  // A dtype of the same size, and the dtype itself unless it is widened.
  bool is_widened = false;
};

constexpr std::array<ElementType, 12> kElementTypes = {{
    {"b1", "bool", DType::kBool},
    {"u1", "uint8", DType::kU8},
    {"i1", "int8", DType::kI8},
    {"i2", "int16", DType::kI16},
    {"i4", "int32", DType::kI32},
    {"i8", "int64", DType::kI64},
    {"f2", "float16", DType::kF16},
    {"f4", "float32", DType::kF32},
    {"f8", "float64", DType::kF64},
    {"u2", "uint16", DType::kI16, true},
    {"u4", "uint32", DType::kI32, true},
    {"u8", "uint64", DType::kI64, true},
}};

struct Header {
  std::string descr;
  bool fortran_order;
  std::vector<int64_t> shape;
};

/// Translates a Python literal such as `{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }`.
std::string python_to_json(std::string_view literal) {
  std::string json;
  bool is_in_string = false;
  for (const char c : literal) {
    if (c == '\'' || c == '"') {
      is_in_string = !is_in_string;
      json += '"';
    } else if (is_in_string) {
      json += c;
    } else if (c == ')' || c == '}') {
      json.erase(json.find_last_not_of(", \t\r\n") + 1);  // JSON allows no trailing comma.
      json += c == ')' ? ']' : '}';
    } else if (c == 'L') {  // Python 2 wrote this after a long.
      json += ' ';
    } else {
      json += c == '(' ? '[' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    }
  }
  return json;
}

Header parse_header(std::string_view literal) {
  const JsonDocument document(python_to_json(literal.substr(0, literal.rfind('}') + 1)));
  const JsonValue fields = document.root();
  if (fields.size() != 3) fail("expected the keys 'descr', 'fortran_order' and 'shape'");
  if (fields["descr"].kind() == JsonValue::Kind::kArray)
    fail("expected an array of numbers, found one of records");
  Header header = {std::string(fields["descr"].string()), fields["fortran_order"].boolean()};
  for (const JsonValue size : fields["shape"]) header.shape.push_back(size.integer());
  return header;
}

/// Removes `count` bytes from the front of `rest`.
std::span<const std::byte> take(std::span<const std::byte>& rest, size_t count,
                                std::string_view what) {
  if (rest.size() < count) {
    fail("the file is cut short: expected {} bytes of {}, found {}", count, what, rest.size());
  }
  const auto taken = rest.first(count);
  rest = rest.subspan(count);
  return taken;
}

Header take_header(std::span<const std::byte>& rest) {
  if (!text_of(rest).starts_with(kNpyMagic)) {
    fail("expected what numpy.save or numpy.savez writes, but it does not start as those do");
  }
  const int version = static_cast<int>(take(rest, 8, "header")[kNpyMagic.size()]);
  if (version < 1 || version > 3) fail("expected .npy version 1, 2 or 3, found {}", version);
  const auto length_field = take(rest, version == 1 ? 2 : 4, "header");
  uint32_t length = 0;
  std::memcpy(&length, length_field.data(), length_field.size());
  const std::string_view text = text_of(take(rest, length, "header"));
  return with_context("its header", [&] { return parse_header(text); });
}

const ElementType& element_type(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const auto* found = std::ranges::find(kElementTypes, code, &ElementType::code);
  if (found != kElementTypes.end()) return *found;
  fail("expected bool, an integer type, float16, float32 or float64, found dtype '{}'{}", descr,
       code.starts_with('O') ? " (pickled objects)" : (code.starts_with('c') ? " (complex)" : ""));
}

SharedTensor byte_swapped(const TensorView& tensor) {
  SharedTensor result = copy_of(tensor);
  const auto bytes = bytes_of(result.view);
  const size_t size = size_of(tensor.dtype);
  for (size_t at = 0; at < bytes.size(); at += size) std::ranges::reverse(bytes.subspan(at, size));
  return result;
}

/// `bits` holds unsigned integers, though its dtype is signed.
SharedTensor widened(const TensorView& bits) {
  SharedTensor result = converted(bits, DType::kI64);
  const uint64_t mask = UINT64_MAX >> (64 - 8 * size_of(bits.dtype));
  for (uint64_t& value : std::span(result.view.as<uint64_t>(), bits.element_count())) {
    value &= mask;
    if (value > INT64_MAX) fail("the value {} does not fit in int64", value);
  }
  return result;
}

}  // namespace

NpyArray read_npy(const SharedBytes& file) {
  std::span<const std::byte> rest = file.bytes;
  Header header = take_header(rest);
  const ElementType& type = element_type(header.descr);
  std::vector<int64_t>& shape = header.shape;
  const auto data = take(rest, dense_bytes(size_of(type.bits), shape), "data");

  // Column-major is the transpose of row-major with the shape reversed.
  if (header.fortran_order) std::ranges::reverse(shape);
  SharedTensor tensor = {TensorView::dense(data.data(), type.bits, shape), file.owner};
  if (header.fortran_order) {
    std::reverse(tensor.view.sizes.begin(), tensor.view.sizes.begin() + tensor.view.rank);
    std::reverse(tensor.view.strides.begin(), tensor.view.strides.begin() + tensor.view.rank);
  }

  if (header.descr.starts_with('>')) tensor = byte_swapped(tensor.view);
  if (type.is_widened) tensor = widened(tensor.view);
  if (type.bits == DType::kBool) {
    // NumPy takes any byte but 0 as true; kernels expect 1.
    tensor = copy_of(tensor.view);
    for (std::byte& byte : bytes_of(tensor.view)) byte = std::min(byte, std::byte{1});
  }
  return {tensor, std::string(type.name)};
}

std::vector<int64_t> read_npy_shape(std::span<const std::byte> head, uint64_t size) {
  std::span<const std::byte> rest = head;
  const Header header = take_header(rest);
  const uint64_t expected = dense_bytes(size_of(element_type(header.descr).bits), header.shape);
  const uint64_t found = size - (head.size() - rest.size());
  if (found > expected) fail("expected {} bytes of data, found {}", expected, found);
  return header.shape;
}

std::string npy_header(const TensorView& tensor) {
  const auto* type = std::ranges::find(kElementTypes, tensor.dtype, &ElementType::bits);
  if (type == kElementTypes.end()) fail("NumPy has no {}", name_of(tensor.dtype));
  std::string shape;
  for (const int64_t size : tensor.shape()) shape += fmt::format("{}, ", size);
  const std::string fields =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({})}}",
                  size_of(tensor.dtype) == 1 ? '|' : '<', type->code, shape);

  // The magic, version 1.0 and a 16-bit length. Spaces and a newline then align the data to 64.
  constexpr size_t kPrefix = kNpyMagic.size() + 4;
  const size_t length = round_up(kPrefix + fields.size() + 1, 64) - kPrefix;
  std::string header(kNpyMagic);
  header += {1, 0, static_cast<char>(length & 0xFF), static_cast<char>(length >> 8)};
  header += fields;
  header.resize(kPrefix + length - 1, ' ');
  return header + '\n';
}

}  // namespace rushlight
