// Tensors known at compile time. A constant is a recipe over mapped source data, and is evaluated
// a block of rows at a time as the file is written, so a model need not fit in the heap.
#pragma once

#include <cstring>
#include <memory>
#include <optional>
#include <vector>

#include "base/scalar.h"
#include "compiler/ir/strided.h"
#include "rushlight/shared.h"
#include "support/tensors.h"

namespace rushlight {

class Constant;
using ConstantPtr = std::shared_ptr<const Constant>;

class Constant {
 public:
  Constant(const Constant&) = delete;
  Constant& operator=(const Constant&) = delete;
  virtual ~Constant() = default;

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  int64_t byte_count() const;

  /// All the elements, with any strides.
  virtual SharedTensor read() const = 0;
  /// Rows `begin` to `end` of the first dimension.
  virtual SharedTensor read_rows(int64_t begin, int64_t end) const;
  /// Whether `read_rows` costs only what those rows cost.
  virtual bool streams() const = 0;
  /// The elements, if they lie in memory already.
  virtual const SharedTensor* stored() const { return nullptr; }
  /// How many recipes are stacked up in this one.
  virtual int depth() const { return 0; }
  /// The half-width floats that it is, widened, or else null.
  virtual ConstantPtr halves() const { return nullptr; }

 protected:
  Constant(DType dtype, std::vector<int64_t> shape) : dtype_(dtype), shape_(std::move(shape)) {}

 private:
  DType dtype_;
  std::vector<int64_t> shape_;
};

/// A result of up to this size is computed at once, and is no recipe.
inline constexpr int64_t kLazyBytes = int64_t{256} << 10;

/// `tensor` itself if it is row-major, else a copy that is.
SharedTensor to_row_major(const SharedTensor& tensor);
Strided layout_of(const TensorView& view);
/// The same memory through a constant layout, whose offset counts from `tensor`'s start.
SharedTensor with_layout(const SharedTensor& tensor, const Strided& layout);

ConstantPtr stored_constant(SharedTensor tensor);
ConstantPtr scalar_constant(DType dtype, Scalar value);
/// A vector of `dtype`, whose elements are the size of T.
template <class T>
ConstantPtr vector_constant(DType dtype, std::span<const T> elements) {
  SharedTensor tensor = allocate_tensor(dtype, std::array{static_cast<int64_t>(elements.size())});
  if (!elements.empty()) std::memcpy(tensor.view.data, elements.data(), elements.size_bytes());
  return stored_constant(std::move(tensor));
}
/// In row-major order. T is the type of the constant's dtype.
template <class T>
std::vector<T> elements_of(const Constant& constant) {
  const SharedTensor dense = to_row_major(constant.read());
  return {dense.view.as<T>(), dense.view.as<T>() + dense.view.element_count()};
}
/// These two evaluate a recipe, so they suit small constants and stored ones.
ConstantPtr reshaped(const ConstantPtr& constant, std::span<const int64_t> shape);
ConstantPtr permuted_constant(const ConstantPtr& constant, const Dims& order);
/// Each row of a float32 constant times its own factor.
ConstantPtr scale_rows(ConstantPtr source, std::vector<float> factors);

/// The constant with each broadcast dimension cut to size 1: what a file needs to hold of it.
ConstantPtr without_broadcast(const ConstantPtr& constant);
/// The value, if the constant is one element, or one element broadcast.
std::optional<Scalar> uniform_value(const Constant& constant);

/// True for views of the same memory, and for small constants with equal elements.
bool same_constant(const Constant& a, const Constant& b);
uint64_t hash_of(const Constant& constant);

}  // namespace rushlight
