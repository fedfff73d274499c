#include "outputs.h"

#include <algorithm>
#include <memory>

#include <nanobind/ndarray.h>

#include "os/memory.h"
#include "support/tensors.h"
#include "torch_tensors.h"

namespace rushlight::python {
namespace {

// A large result often lies in fresh memory, whose small pages take longer to fault in than to
// fill.
void prefer_huge_pages_within(std::span<std::byte> bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  void* start = bytes.data();
  size_t size = bytes.size();
  if (size >= 2 * kHugePage && std::align(kHugePage, kHugePage, start, size) != nullptr)
    os::prefer_huge_pages(start, size / kHugePage * kHugePage);
}

}  // namespace

nb::object to_numpy(SharedTensor tensor) {
  using Owner = std::shared_ptr<const void>;
  const nb::capsule owner(new Owner(std::move(tensor.owner)),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const TensorView& view = tensor.view;
  std::array<size_t, kMaxRank> shape{};
  std::ranges::copy(view.shape(), shape.begin());
  return nb::ndarray<nb::numpy>(view.data, view.rank, shape.data(), owner, nullptr,
                                dlpack_dtype(view.dtype == DType::kBF16 ? DType::kI16 : view.dtype))
      .cast();
}

Outputs::Outputs(const MethodInfo& method)
    : tensors_(method.output_count()), buffers_(tensors_.size()) {
  for (int i = 0; i < method.output_count(); ++i) {
    const OutputInfo output = method.output(i);
    const auto dims = std::span(output.dims).first(output.rank);
    if (std::ranges::any_of(dims, [](const DimInfo& dim) { return dim.min != dim.max; })) continue;
    std::array<int64_t, kMaxRank> shape{};
    std::ranges::transform(dims, shape.begin(), &DimInfo::max);
    tensors_[i] = allocate_tensor(output.dtype, std::span(shape).first(output.rank));
    buffers_[i] = bytes_of(tensors_[i].view);
    prefer_huge_pages_within(buffers_[i]);
  }
}

void Outputs::collect(std::span<const TensorView> results) {
  for (size_t i = 0; i < results.size(); ++i) {
    if (buffers_[i].empty()) {
      tensors_[i] = copy_of(results[i]);
    } else {
      tensors_[i].view = results[i];
    }
  }
}

}  // namespace rushlight::python
