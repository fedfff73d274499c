// Walking a strided tensor one element at a time. For code where clarity matters more than speed.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "rushlight/tensor.h"

namespace rushlight {

using Index = std::array<int64_t, kMaxRank>;

/// Visits every index of a shape in row-major order:
/// `for (Odometer at(shape); !at.done(); at.advance()) use(*at);`
class Odometer {
 public:
  explicit Odometer(std::span<const int64_t> shape) : rank_(static_cast<int>(shape.size())) {
    for (int dim = 0; dim < rank_; ++dim) {
      sizes_[dim] = shape[dim];
      done_ |= shape[dim] == 0;
    }
  }

  /// Visits the start of each line that runs along `dim`.
  static Odometer lines(const TensorView& tensor, int dim) {
    Index sizes = tensor.sizes;
    sizes[dim] = 1;
    return Odometer({sizes.data(), static_cast<size_t>(tensor.rank)});
  }

  bool done() const { return done_; }
  const Index& operator*() const { return index_; }
  int64_t operator[](int dim) const { return index_[dim]; }

  void advance() {
    for (int dim = rank_ - 1; dim >= 0; --dim) {
      if (++index_[dim] < sizes_[dim]) return;
      index_[dim] = 0;
    }
    done_ = true;
  }

 private:
  Index sizes_{};
  Index index_{};
  int rank_;
  bool done_ = false;
};

/// Where an element of a strided tensor lies, in elements from its start.
inline int64_t offset_of(const TensorView& tensor, const Index& index) {
  int64_t offset = 0;
  for (int dim = 0; dim < tensor.rank; ++dim) offset += index[dim] * tensor.strides[dim];
  return offset;
}

/// `tensor[i]`, which lacks the first dimension.
inline TensorView subtensor(const TensorView& tensor, int64_t i) {
  TensorView part = tensor;
  part.data = tensor.as<std::byte>() + i * tensor.strides[0] * size_of(tensor.dtype);
  for (int dim = 1; dim < tensor.rank; ++dim) {
    part.sizes[dim - 1] = tensor.sizes[dim];
    part.strides[dim - 1] = tensor.strides[dim];
  }
  --part.rank;
  return part;
}

/// Copies between strided views of one shape and dtype, which need no alignment.
void copy_elements(const TensorView& from, const TensorView& to);

}  // namespace rushlight
