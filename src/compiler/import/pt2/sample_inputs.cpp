#include <algorithm>

#include "compiler/import/pt2/archive.h"
#include "compiler/import/pt2/saved_object.h"
#include "support/error.h"

namespace rushlight::pt2 {
namespace {

using InputKind = aten::UserInput::Kind;

/// An item of a mapping or an attribute of an object; null if there is none.
const PickleValue* find_member(const PickleValue& container, const TreeSpec::Key& key) {
  for (const PickleValue* dict : {&container, container.state}) {
    if (!dict) continue;
    for (const auto& [name, value] : dict->entries) {
      if (key.is_string ? name->kind == PickleValue::Kind::kString && name->text == key.text
                        : name->kind == PickleValue::Kind::kInteger &&
                              std::to_string(name->integer) == key.text) {
        return value;
      }
    }
  }
  return nullptr;
}

template <class T>
SharedTensor scalar(T value, DType dtype) {
  const auto owner = std::make_shared<T>(value);
  return {TensorView::dense(owner.get(), dtype, {}), owner};
}

SharedTensor number(const PickleValue& value, InputKind kind) {
  if (kind == InputKind::kInteger) return scalar(value.as_integer(), DType::kI64);
  if (kind == InputKind::kReal && value.kind == PickleValue::Kind::kReal)
    return scalar(value.real, DType::kF64);
  if (kind == InputKind::kBoolean && value.kind == PickleValue::Kind::kBoolean) {
    return scalar(value.integer != 0, DType::kBool);
  }
  fail("expected a number of the type that the program takes");
}

SharedTensor shared(const aten::StoredTensor& tensor) {
  if (tensor.dtype.is_complex) fail("it is complex");
  if (tensor.sizes.size() > kMaxRank) {
    fail("it has {} dimensions, and the limit is {}", tensor.sizes.size(), kMaxRank);
  }
  const std::byte* data = tensor.storage.bytes.data() + tensor.offset * size_of(tensor.dtype.real);
  TensorView view = TensorView::dense(data, tensor.dtype.real, {});
  view.rank = static_cast<int>(tensor.sizes.size());
  std::ranges::copy(tensor.sizes, view.sizes.begin());
  std::ranges::copy(tensor.strides, view.strides.begin());
  return {view, tensor.storage.owner};
}

void read_leaves(const TreeSpec& tree, const PickleValue& value, const Parameters& parameters,
                 SavedObject& saved, std::vector<SharedTensor>& tensors) {
  if (tree.kind == TreeSpec::Kind::kLeaf) {
    const std::optional<aten::UserInput>& input = parameters.leaves[tree.leaf];
    if (!input) return;
    tensors.push_back(with_context(input->value_name, [&] {
      return input->kind == InputKind::kTensor ? shared(saved.tensor(value))
                                               : number(value, input->kind);
    }));
  }
  for (size_t i = 0; i < tree.children.size(); ++i) {
    if (tree.children[i].kind == TreeSpec::Kind::kNone) continue;
    const bool is_keyed = tree.kind == TreeSpec::Kind::kDict;
    const PickleValue* child = is_keyed ? find_member(value, tree.keys[i]) : &value.item(i);
    if (!child) fail("the pickled {} has no '{}'", tree.type, tree.keys[i].text);
    read_leaves(tree.children[i], *child, parameters, saved, tensors);
  }
}

}  // namespace

std::vector<SharedTensor> read_sample_inputs(const SharedBytes& saved,
                                             const Parameters& parameters) {
  if (std::ranges::none_of(parameters.leaves, [](const auto& leaf) { return leaf.has_value(); })) {
    return {};
  }
  if (saved.bytes.empty()) fail("the archive holds no sample inputs; supply inputs of your own");
  return with_context("cannot read the archive's sample inputs", [&] {
    SavedObject object(saved);
    std::vector<SharedTensor> tensors;
    read_leaves(parameters.args, object.root().item(0), parameters, object, tensors);
    read_leaves(parameters.kwargs, object.root().item(1), parameters, object, tensors);
    return tensors;
  });
}

}  // namespace rushlight::pt2
