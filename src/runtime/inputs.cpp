#include "runtime/inputs.h"

#include <algorithm>

#include "base/extent.h"
#include "format/schema.h"

namespace rushlight {
namespace {

template <class... Parts>
Status bad_input(const schema::Input& input, const Parts&... parts) {
  return Status(ErrorCode::kInvalidArgument, "input '", text_of(input.name()), "': ", parts...);
}

Status wrong_count(const schema::Method& method, size_t found) {
  const size_t expected = method.inputs()->size();
  Status status(ErrorCode::kInvalidArgument, "method '", text_of(method.name()), "': expected ",
                expected, expected == 1 ? " input" : " inputs");
  for (size_t i = 0; i < expected; ++i) {
    status.append(i == 0 ? " (" : ", ");
    status.append(text_of(method.inputs()->Get(i)->name()));
  }
  status.append(expected == 0 ? ", found " : "), found ");
  status.append(found);
  return status;
}

Status wrong_size(const schema::Input& input, const TensorView& view, int index) {
  const schema::Dim& dim = *input.dims()->Get(index);
  const auto describe = [&](const auto&... expected) {
    return bad_input(input, "expected dimension ", index, " to be ", expected..., ", found ",
                     view.sizes[index], " in shape ", view.shape());
  };
  if (dim.min() == dim.max()) return describe(dim.min());
  if (dim.max() == INT64_MAX) return describe("at least ", dim.min());
  return describe("from ", dim.min(), " to ", dim.max());
}

Status check_input(const schema::Input& input, const TensorView& view,
                   std::span<int64_t> registers) {
  const auto dims = span_of(input.dims());
  if (view.rank < 0 || view.rank > kMaxRank || static_cast<int>(view.dtype) >= kDTypeCount ||
      view.layout != Layout::kStrided || !extent_of(view)) {
    return bad_input(input, "its rank, dtype, sizes or strides do not describe a tensor");
  }
  if (const auto dtype = static_cast<DType>(input.dtype()); view.dtype != dtype) {
    return bad_input(input, "expected ", name_of(dtype), ", found ", name_of(view.dtype));
  }
  if (static_cast<size_t>(view.rank) != dims.size()) {
    return bad_input(input, "expected ", dims.size(), " dimensions, found ", view.rank,
                     " in shape ", view.shape());
  }
  for (int i = 0; i < view.rank; ++i) {
    const schema::Dim& dim = dims[i];
    if (view.sizes[i] < dim.min() || view.sizes[i] > dim.max()) return wrong_size(input, view, i);
    if (dim.min() != dim.max()) registers[dim.size_register()] = view.sizes[i];
  }
  if (view.data == nullptr && view.element_count() > 0) {
    return bad_input(input, "expected data, found a null pointer");
  }
  return {};
}

std::span<const std::byte> bytes_of(const TensorView& input) {
  const Extent extent = *extent_of(input);
  return {input.as<std::byte>() + extent.begin, static_cast<size_t>(extent.end - extent.begin)};
}

bool meet(std::span<const std::byte> a, std::span<const std::byte> b) {
  const auto first = reinterpret_cast<uintptr_t>(a.data());
  const auto second = reinterpret_cast<uintptr_t>(b.data());
  return !a.empty() && first < second + b.size() && second < first + a.size();
}

// The graph was traced on separate inputs, so it would not see one change through another.
Status check_unshared(const schema::Method& method, std::span<const TensorView> inputs,
                      size_t mutated) {
  const schema::Input& input = *method.inputs()->Get(mutated);
  const TensorView& view = inputs[mutated];
  for (int dim = 0; dim < view.rank; ++dim) {
    if (view.sizes[dim] > 1 && view.strides[dim] == 0 && view.element_count() > 0) {
      return bad_input(input, "the model writes to it, but it is broadcast; pass a copy");
    }
  }
  for (size_t other = 0; other < inputs.size(); ++other) {
    if (other != mutated && overlaps(inputs[other], bytes_of(view))) {
      return bad_input(input, "the model writes to it, but it shares memory with '",
                       text_of(method.inputs()->Get(other)->name()), "'; pass a copy");
    }
  }
  return {};
}

}  // namespace

Status check_inputs(const schema::Method& method, std::span<const TensorView> inputs,
                    std::span<int64_t> registers) {
  if (inputs.size() != method.inputs()->size()) return wrong_count(method, inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    RUSHLIGHT_TRY(check_input(*method.inputs()->Get(i), inputs[i], registers));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (method.inputs()->Get(i)->is_mutated()) RUSHLIGHT_TRY(check_unshared(method, inputs, i));
  }
  return {};
}

Status check_buffers(const schema::Method& method, std::span<const TensorView> inputs,
                     std::span<const std::span<std::byte>> buffers) {
  if (!buffers.empty() && buffers.size() != method.outputs()->size()) {
    return Status(ErrorCode::kInvalidArgument, "expected a buffer for each of ",
                  method.outputs()->size(), " outputs, found ", buffers.size());
  }
  for (size_t i = 0; i < buffers.size(); ++i) {
    const std::span<std::byte> buffer = buffers[i];
    if (buffer.empty()) continue;
    const auto bad_buffer = [&](const auto&... parts) {
      return Status(ErrorCode::kInvalidArgument, "output ", i, ": expected a buffer ", parts...);
    };
    const schema::Tensor& tensor = *method.tensors()->Get(method.outputs()->Get(i)->tensor());
    const auto element = static_cast<uintptr_t>(size_of(static_cast<DType>(tensor.dtype())));
    if (reinterpret_cast<uintptr_t>(buffer.data()) % element != 0)
      return bad_buffer("that is aligned to ", element, " bytes");
    if (std::ranges::any_of(inputs, [&](const auto& input) { return overlaps(input, buffer); }) ||
        std::ranges::any_of(buffers.first(i), [&](auto other) { return meet(other, buffer); })) {
      return bad_buffer("of its own, found one that overlaps an input or another output");
    }
  }
  return {};
}

bool overlaps(const TensorView& input, std::span<const std::byte> memory) {
  return meet(bytes_of(input), memory);
}

}  // namespace rushlight
