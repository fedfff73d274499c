#include "compiler/ir/rows.h"

#include <algorithm>

namespace rushlight {
namespace {

using VisitRow = std::function<void(int64_t row, const void* elements)>;

void visit_rows(const Constant& source, int64_t begin, int64_t end, const VisitRow& visit) {
  constexpr int64_t kBlockBytes = int64_t{256} << 10;
  const int64_t row_bytes = row_width(source) * size_of(source.dtype());
  const int64_t step = source.streams() ? kBlockBytes / row_bytes + 1 : end - begin;
  for (int64_t first = begin; first < end; first += step) {
    const SharedTensor block = to_row_major(source.read_rows(first, std::min(first + step, end)));
    for (int64_t i = 0; i < block.view.sizes[0]; ++i) {
      visit(first + i, block.view.as<std::byte>() + i * row_bytes);
    }
  }
}

class MappedRows final : public Constant {
 public:
  MappedRows(ConstantPtr source, DType dtype, std::vector<int64_t> shape, RowFunction function)
      : Constant(dtype, std::move(shape)),
        source_(std::move(source)),
        function_(std::move(function)) {}

  SharedTensor read() const override { return read_rows(0, shape()[0]); }
  bool streams() const override { return source_->streams(); }
  int depth() const override { return source_->depth() + 1; }

  SharedTensor read_rows(int64_t begin, int64_t end) const override {
    std::vector<int64_t> sizes = shape();
    sizes[0] = end - begin;
    SharedTensor result = allocate_tensor(dtype(), sizes);
    if (result.view.element_count() == 0) return result;
    const int64_t row_bytes = row_width(*this) * size_of(dtype());
    visit_rows(*source_, begin, end, [&](int64_t row, const void* from) {
      function_(row, from, result.view.as<std::byte>() + (row - begin) * row_bytes);
    });
    return result;
  }

 private:
  ConstantPtr source_;
  RowFunction function_;
};

class StackedRows final : public Constant {
 public:
  StackedRows(std::vector<ConstantPtr> parts, std::vector<int64_t> shape)
      : Constant(parts[0]->dtype(), std::move(shape)), parts_(std::move(parts)) {}

  SharedTensor read() const override { return read_rows(0, shape()[0]); }
  bool streams() const override { return std::ranges::all_of(parts_, &Constant::streams); }

  SharedTensor read_rows(int64_t begin, int64_t end) const override {
    std::vector<int64_t> sizes = shape();
    sizes[0] = end - begin;
    SharedTensor result = allocate_tensor(dtype(), sizes);
    const int64_t row_bytes = row_width(*this) * size_of(dtype());
    for (const ConstantPtr& part : parts_) {
      const int64_t rows = part->shape()[0];
      visit_rows(*part, std::max<int64_t>(begin, 0), std::min(end, rows),
                 [&](int64_t row, const void* from) {
                   std::memcpy(result.view.as<std::byte>() + (row - begin) * row_bytes, from,
                               row_bytes);
                 });
      begin -= rows;
      end -= rows;
    }
    return result;
  }

 private:
  std::vector<ConstantPtr> parts_;
};

}  // namespace

int64_t row_width(const Constant& source) {
  int64_t width = 1;
  for (size_t dim = 1; dim < source.shape().size(); ++dim) width *= source.shape()[dim];
  return width;
}

void for_each_row(const Constant& source, const VisitRow& visit) {
  visit_rows(source, 0, source.shape()[0], visit);
}

bool is_all_zeros(const ConstantPtr& source) {
  const SharedTensor dense = to_row_major(without_broadcast(source)->read());
  return std::ranges::all_of(bytes_of(dense.view), [](std::byte x) { return x == std::byte{0}; });
}

ConstantPtr map_rows(ConstantPtr source, DType dtype, std::vector<int64_t> shape,
                     RowFunction function) {
  return std::make_shared<MappedRows>(std::move(source), dtype, std::move(shape),
                                      std::move(function));
}

ConstantPtr stacked_rows(std::vector<ConstantPtr> parts) {
  std::vector<int64_t> shape = parts[0]->shape();
  shape[0] = 0;
  for (const ConstantPtr& part : parts) shape[0] += part->shape()[0];
  return std::make_shared<StackedRows>(std::move(parts), std::move(shape));
}

}  // namespace rushlight
