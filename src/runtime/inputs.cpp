#include "runtime/inputs.h"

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

bool overlaps(const TensorView& input, std::span<const std::byte> memory) {
  const std::span<const std::byte> own = bytes_of(input);
  const auto first = reinterpret_cast<uintptr_t>(own.data());
  const auto second = reinterpret_cast<uintptr_t>(memory.data());
  return !own.empty() && first < second + memory.size() && second < first + own.size();
}

}  // namespace rushlight
