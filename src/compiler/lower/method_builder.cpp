#include "compiler/lower/method_builder.h"

#include <unordered_set>

#include "format/panels.h"

namespace rushlight {

Placement MethodBuilder::in_new_buffer(const Buffer& buffer, DType dtype, Strided where) {
  method_.buffers.push_back(buffer);
  return {.buffer = static_cast<int>(method_.buffers.size()) - 1,
          .dtype = dtype,
          .where = std::move(where)};
}

Placement MethodBuilder::external(Buffer::Space space, int block, const Type& type) {
  return in_new_buffer({space, block}, type.dtype, Strided::dense(type.shape));
}

Placement MethodBuilder::seed_counter() {
  constexpr std::string_view kName = "<random seed>";
  if (states_.empty() || states_.back().name != kName) {
    states_.push_back({std::string(kName), scalar_constant(DType::kI64, Scalar::of_integer(0))});
  }
  return external(Buffer::Space::kState, static_cast<int>(states_.size()) - 1, {DType::kI64, {}});
}

Placement MethodBuilder::allocate(const Type& type, const Dims& order) {
  // Memory is reserved ahead of some checks, so a size may be negative until they fail.
  const SymInt bytes = max(product(type.shape), 0) * size_of(type.dtype);
  return in_new_buffer({.bytes = bytes}, type.dtype, Strided::dense(type.shape, order));
}

Placement MethodBuilder::stored(const ConstantPtr& value, int unit_dim) {
  const Shape shape(value->shape().begin(), value->shape().end());
  // A bias of zeros is spelled out. Anything larger is broadcast at run time if it has to be.
  const bool is_spelled_out = unit_dim != kAnyStrides && shape.size() == 1;
  const ConstantPtr kept = is_spelled_out ? value : without_broadcast(value);
  Strided where = Strided::dense({kept->shape().begin(), kept->shape().end()});
  for (int dim = 0; dim < where.rank(); ++dim) {
    if (where.sizes[dim] != shape[dim]) where.strides[dim] = 0;
  }
  where.sizes = shape;
  const int block = weights_.add(kept, Layout::kStrided);
  return in_new_buffer({Buffer::Space::kWeight, block}, value->dtype(), std::move(where));
}

Placement MethodBuilder::packed(const ConstantPtr& value, Layout layout) {
  const int block = weights_.add(value, layout);
  Placement result =
      in_new_buffer({Buffer::Space::kWeight, block}, value->dtype(),
                    layout_of(panel_view(nullptr, value->dtype(), value->shape(), layout)));
  result.layout = layout;
  return result;
}

Layout MethodBuilder::packing_of(const Constant& value) const {
  for (const Layout layout : {Layout::kPanels, Layout::kDotPanels}) {
    if (value.shape().size() == 2 && weights_.find(value, layout)) return layout;
  }
  return Layout::kStrided;
}

void MethodBuilder::call(std::string_view backend, std::string_view kernel,
                         std::vector<Placement> inputs, std::vector<Placement> outputs,
                         KernelArguments arguments) {
  add(Step{backend, kernel, std::move(inputs), std::move(outputs), std::move(arguments), source_});
}

void MethodBuilder::copy(const Placement& from, const Placement& to) {
  if (!from.is_same_as(to)) call(backend_.name, "copy", {from}, {to}, {});
}

Placement MethodBuilder::copy_in_order(const Placement& from, const Dims& order) {
  Placement to = allocate({from.dtype, from.where.sizes}, order);
  copy(from, to);
  return to;
}

void MethodBuilder::copy_all(std::vector<Placement> sources,
                             const std::vector<Placement>& targets) {
  std::unordered_set<int> overwritten;
  for (size_t i = 0; i < targets.size(); ++i) {
    if (!sources[i].is_same_as(targets[i])) overwritten.insert(targets[i].buffer);
  }
  for (Placement& source : sources) {
    if (overwritten.contains(source.buffer)) source = copy_in_order(source, source.where.order());
  }
  for (size_t i = 0; i < targets.size(); ++i) copy(sources[i], targets[i]);
}

}  // namespace rushlight
