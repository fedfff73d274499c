#include "compiler/ir/constant.h"

#include <algorithm>

#include "base/index.h"
#include "compiler/ir/hash.h"

namespace rushlight {
namespace {

// Up to here, constants are compared by their elements.
constexpr int64_t kSmallBytes = 256;

class StoredConstant final : public Constant {
 public:
  explicit StoredConstant(SharedTensor tensor)
      : Constant(tensor.view.dtype, {tensor.view.shape().begin(), tensor.view.shape().end()}),
        tensor_(std::move(tensor)) {}

  SharedTensor read() const override { return tensor_; }
  bool streams() const override { return true; }
  const SharedTensor* stored() const override { return &tensor_; }

 private:
  SharedTensor tensor_;
};

class ScaledRows final : public Constant {
 public:
  ScaledRows(ConstantPtr source, std::vector<float> factors)
      : Constant(DType::kF32, source->shape()),
        source_(std::move(source)),
        factors_(std::move(factors)) {}

  SharedTensor read() const override { return read_rows(0, shape()[0]); }
  bool streams() const override { return source_->streams(); }
  int depth() const override { return source_->depth() + 1; }

  SharedTensor read_rows(int64_t begin, int64_t end) const override {
    const SharedTensor rows = to_row_major(source_->read_rows(begin, end));
    SharedTensor result = allocate_tensor(DType::kF32, rows.view.shape());
    const int64_t width = result.view.strides[0];
    for (int64_t row = 0; row < end - begin; ++row) {
      const float* from = rows.view.as<float>() + row * width;
      std::transform(from, from + width, result.view.as<float>() + row * width,
                     [factor = factors_[begin + row]](float x) { return x * factor; });
    }
    return result;
  }

 private:
  ConstantPtr source_;
  std::vector<float> factors_;
};

bool is_small(const Constant& constant) {
  return constant.stored() != nullptr && constant.byte_count() <= kSmallBytes;
}

std::vector<std::byte> bytes_of(const Constant& constant) {
  std::vector<std::byte> bytes(constant.byte_count());
  copy_elements(constant.stored()->view,
                TensorView::dense(bytes.data(), constant.dtype(), constant.shape()));
  return bytes;
}

}  // namespace

int64_t Constant::byte_count() const {
  return (product(Shape(shape_.begin(), shape_.end())) * size_of(dtype_)).value();
}

SharedTensor Constant::read_rows(int64_t begin, int64_t end) const {
  const SharedTensor whole = read();
  return with_layout(whole, layout_of(whole.view).slice(0, begin, end - begin, 1));
}

SharedTensor to_row_major(const SharedTensor& tensor) {
  const TensorView& view = tensor.view;
  if (view.is_dense())
    return {TensorView::dense(view.data, view.dtype, view.shape()), tensor.owner};
  return copy_of(view);
}

Strided layout_of(const TensorView& view) {
  return {{view.sizes.begin(), view.sizes.begin() + view.rank},
          {view.strides.begin(), view.strides.begin() + view.rank},
          0};
}

SharedTensor with_layout(const SharedTensor& tensor, const Strided& layout) {
  SharedTensor result = tensor;
  TensorView& view = result.view;
  view.rank = layout.rank();
  std::ranges::copy(values_of(layout.sizes), view.sizes.begin());
  std::ranges::copy(values_of(layout.strides), view.strides.begin());
  if (view.element_count() > 0) {
    view.data = view.as<std::byte>() + layout.offset.value() * size_of(view.dtype);
  }
  return result;
}

ConstantPtr stored_constant(SharedTensor tensor) {
  return std::make_shared<StoredConstant>(std::move(tensor));
}

ConstantPtr scalar_constant(DType dtype, Scalar value) {
  SharedTensor tensor = allocate_tensor(dtype, {});
  store(tensor.view, 0, value);
  return stored_constant(std::move(tensor));
}

ConstantPtr reshaped(const ConstantPtr& constant, std::span<const int64_t> shape) {
  const SharedTensor dense = to_row_major(constant->read());
  return stored_constant(
      {TensorView::dense(dense.view.data, dense.view.dtype, shape), dense.owner});
}

ConstantPtr permuted_constant(const ConstantPtr& constant, const Dims& order) {
  if (std::ranges::is_sorted(order)) return constant;
  const SharedTensor whole = constant->read();
  return stored_constant(with_layout(whole, layout_of(whole.view).permute(order)));
}

ConstantPtr scale_rows(ConstantPtr source, std::vector<float> factors) {
  return std::make_shared<ScaledRows>(std::move(source), std::move(factors));
}

ConstantPtr without_broadcast(const ConstantPtr& constant) {
  if (constant->stored() == nullptr) return constant;
  SharedTensor compact = *constant->stored();
  TensorView& view = compact.view;
  for (int dim = 0; dim < view.rank; ++dim) {
    if (view.strides[dim] == 0 && view.sizes[dim] > 1) view.sizes[dim] = 1;
  }
  const bool changed = !std::ranges::equal(view.shape(), constant->shape());
  return changed ? stored_constant(std::move(compact)) : constant;
}

std::optional<Scalar> uniform_value(const Constant& constant) {
  if (constant.stored() == nullptr || constant.stored()->view.element_count() == 0) return {};
  const TensorView& view = constant.stored()->view;
  for (int dim = 0; dim < view.rank; ++dim) {
    if (view.sizes[dim] > 1 && view.strides[dim] != 0) return std::nullopt;
  }
  return load(view, 0);
}

bool same_constant(const Constant& a, const Constant& b) {
  if (&a == &b) return true;
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.halves() != nullptr && b.halves() != nullptr)
    return same_constant(*a.halves(), *b.halves());
  if (a.stored() == nullptr || b.stored() == nullptr) return false;
  if (is_small(a)) return bytes_of(a) == bytes_of(b);
  return a.stored()->view.data == b.stored()->view.data &&
         layout_of(a.stored()->view).is_same_as(layout_of(b.stored()->view));
}

uint64_t hash_of(const Constant& constant) {
  if (constant.halves() != nullptr) return hash_of(*constant.halves());
  if (is_small(constant)) return checksum(bytes_of(constant));
  const void* identity = constant.stored() != nullptr ? constant.stored()->view.data : &constant;
  return mix(0, reinterpret_cast<uintptr_t>(identity));
}

}  // namespace rushlight
