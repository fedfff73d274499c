#include "frontend/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <optional>
#include <vector>

#include "base/arithmetic.h"
#include "frontend/errors.h"
#include "frontend/files.h"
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
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<std::vector<int64_t>> shape;
};

/// Reads a Python literal such as `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    expect("{");
    until("}", [&] {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        if (take("[")) fail("expected an array of numbers, found one of records");
        header.descr = string();
      } else if (key == "fortran_order") {
        header.fortran_order = take("True");
        if (!*header.fortran_order) expect("False");
      } else if (key == "shape") {
        header.shape.emplace();
        expect("(");
        until(")", [&] { header.shape->push_back(integer()); });
      } else {
        fail("its header has the unknown key '{}'", key);
      }
    });
    if (!header.descr || !header.fortran_order || !header.shape) {
      fail("its header lacks one of 'descr', 'fortran_order' and 'shape'");
    }
    return header;
  }

 private:
  [[noreturn]] void reject(std::string_view expected) const {
    fail("its header is damaged: expected {}, found \"{}\"", expected, rest_.substr(0, 16));
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) reject(fmt::format("\"{}\"", token));
  }

  /// Reads items with commas between them, and perhaps after the last.
  template <class ReadItem>
  void until(std::string_view end, ReadItem read_item) {
    while (!take(end)) {
      read_item();
      if (!take(",")) return expect(end);
    }
  }

  std::string_view string() {
    skip_spaces();
    const bool is_quoted = rest_.starts_with('\'') || rest_.starts_with('"');
    const size_t end = is_quoted ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) reject("a string");
    const std::string_view contents = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return contents;
  }

  int64_t integer() {
    skip_spaces();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) reject("a size");
    rest_.remove_prefix(end - rest_.data());
    take("L");  // Python 2 wrote this after a long.
    return value;
  }

  std::string_view rest_;
};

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
  const auto text = take(rest, length, "header");
  return HeaderParser({reinterpret_cast<const char*>(text.data()), text.size()}).parse();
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
  const ElementType& type = element_type(*header.descr);
  std::vector<int64_t>& shape = *header.shape;
  const auto data = take(rest, dense_bytes(size_of(type.bits), shape), "data");

  // Column-major is the transpose of row-major with the shape reversed.
  if (*header.fortran_order) std::ranges::reverse(shape);
  SharedTensor tensor = {TensorView::dense(data.data(), type.bits, shape), file.owner};
  if (*header.fortran_order) {
    std::reverse(tensor.view.sizes.begin(), tensor.view.sizes.begin() + tensor.view.rank);
    std::reverse(tensor.view.strides.begin(), tensor.view.strides.begin() + tensor.view.rank);
  }

  if (header.descr->starts_with('>')) tensor = byte_swapped(tensor.view);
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
  const uint64_t expected = dense_bytes(size_of(element_type(*header.descr).bits), *header.shape);
  const uint64_t found = size - (head.size() - rest.size());
  if (found > expected) fail("expected {} bytes of data, found {}", expected, found);
  return *header.shape;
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
