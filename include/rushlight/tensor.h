// Element types and non-owning views of tensors.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

namespace rushlight {

/// The numbers are stored in `.rush` files: append only.
enum class DType : uint8_t { kBool, kU8, kI8, kI16, kI32, kI64, kF16, kBF16, kF32, kF64 };
inline constexpr int kDTypeCount = 10;

constexpr int64_t size_of(DType dtype) {
  constexpr std::array<uint8_t, kDTypeCount> kSizes = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8};
  return kSizes[static_cast<size_t>(dtype)];
}

constexpr bool is_float(DType dtype) { return dtype >= DType::kF16; }

/// PyTorch's name without the `torch.` prefix, such as "float32".
std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);

/// How an index becomes an address. The numbers are stored in `.rush` files: append only.
enum class Layout : uint8_t {
  kStrided,  ///< The sum of index times stride. All inputs and outputs are strided.
  // Weights packed by the compiler for the tuned kernels.
  kPanels,
  kDotPanels,
  kNibblePanels,
  kScaledNibblePanels,
};

/// Models may use rank 8; the rest is room for the views that the compiler adds.
inline constexpr int kMaxRank = 12;

/// A window on memory that someone else owns. Strides count elements and may be zero or negative.
struct TensorView {
  void* data = nullptr;
  DType dtype = DType::kF32;
  Layout layout = Layout::kStrided;
  int rank = 0;
  // Only the first `rank` entries are set: views are made for every operand of every step.
  std::array<int64_t, kMaxRank> sizes;
  std::array<int64_t, kMaxRank> strides;

  /// A row-major view. Requires `shape.size() <= kMaxRank`.
  static TensorView dense(const void* data, DType dtype, std::span<const int64_t> shape);
  static TensorView dense(const void* data, DType dtype, std::initializer_list<int64_t> shape);

  std::span<const int64_t> shape() const { return {sizes.data(), static_cast<size_t>(rank)}; }
  int64_t element_count() const;
  /// Whether the elements lie in row-major order with no gaps.
  bool is_dense() const;

  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

}  // namespace rushlight
