#include <algorithm>

#include "compiler/import/aten/inputs.h"
#include "compiler/ops/views.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// The whole storage as a vector of the tensor's (real) dtype.
SharedTensor flat_storage(const StoredTensor& tensor) {
  const int64_t count = std::ssize(tensor.storage.bytes) / size_of(tensor.dtype.real);
  return {TensorView::dense(tensor.storage.bytes.data(), tensor.dtype.real, {count}),
          tensor.storage.owner};
}

// A complex element is two real ones, of which `part` picks one.
Strided layout_in_storage(const StoredTensor& tensor, int part = 0) {
  const int64_t width = tensor.dtype.is_complex ? 2 : 1;
  if (tensor.sizes.size() > kMaxRank) {
    fail("a weight has {} dimensions; expected at most {}", tensor.sizes.size(), kMaxRank);
  }
  Strided layout = {{tensor.sizes.begin(), tensor.sizes.end()}, {}, tensor.offset * width + part};
  for (const int64_t stride : tensor.strides) layout.strides.push_back(SymInt(stride) * width);
  return layout;
}

ConstantPtr constant_part(const Attribute& attribute, int part) {
  if (attribute.supplied != nullptr) return attribute.supplied;
  const StoredTensor& tensor = attribute.tensor;
  return stored_constant(with_layout(flat_storage(tensor), layout_in_storage(tensor, part)));
}

}  // namespace

std::vector<AttributeGroup> AttributeGroup::of(const Program& program) {
  std::vector<AttributeGroup> groups;
  std::unordered_map<const void*, size_t> positions;
  for (const Attribute& attribute : program.attributes) {
    const auto bytes = attribute.tensor.storage.bytes;
    const bool is_alone = bytes.empty() || !program.attributes_may_alias;
    const void* identity = is_alone ? static_cast<const void*>(&attribute) : bytes.data();
    const auto [entry, is_new] = positions.emplace(identity, groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].members_.push_back(&attribute);
  }
  return groups;
}

bool AttributeGroup::has_member(const std::string& qualified_name) const {
  return std::ranges::count(members_, qualified_name, &Attribute::qualified_name) > 0;
}

bool AttributeGroup::is_one_tensor() const {
  const StoredTensor& first = members_[0]->tensor;
  const Strided layout = layout_in_storage(first);
  const bool is_broadcast = std::ranges::any_of(row_major(layout.rank()),
                                                [&](int dim) { return layout.is_broadcast(dim); });
  return !first.dtype.is_complex && !is_broadcast &&
         std::ranges::all_of(members_, [&](const Attribute* member) {
           return layout_in_storage(member->tensor).is_same_as(layout);
         });
}

ConstantPtr AttributeGroup::initial_state() const {
  const StoredTensor& first = members_[0]->tensor;
  for (const Attribute* member : members_) {
    if (member->tensor.dtype.real != first.dtype.real) {
      fail("the model writes to '{}', which shares memory with '{}' of another dtype", name(),
           member->qualified_name);
    }
  }
  return is_one_tensor() ? constant_part(*members_[0], 0) : stored_constant(flat_storage(first));
}

std::vector<Alias*> AttributeGroup::bind_constants(Scope& scope) const {
  std::vector<Alias*> aliases;
  for (const Attribute* member : members_) {
    const auto part = [&](int index) {
      const Value value = constant(scope.target(), constant_part(*member, index));
      return aliases.emplace_back(scope.translation().aliases.fresh(value));
    };
    scope.bind(member->value_name,
               Tensor{part(0), member->tensor.dtype.is_complex ? part(1) : nullptr});
  }
  return aliases;
}

void AttributeGroup::bind_state(Scope& scope, Alias& state) const {
  for (const Attribute* member : members_) {
    const auto part = [&](int index) {
      if (is_one_tensor()) return &state;
      const Strided layout = layout_in_storage(member->tensor, index);
      return scope.translation().aliases.view_of(
          state, {[layout](Value x) { return as_strided(x, layout); }});
    };
    scope.bind(member->value_name,
               Tensor{part(0), member->tensor.dtype.is_complex ? part(1) : nullptr});
  }
}

}  // namespace rushlight::aten
