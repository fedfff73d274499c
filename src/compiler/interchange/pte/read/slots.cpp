#include "compiler/interchange/pte/read/slots.h"

#include <algorithm>
#include <cstdlib>

namespace rushlight::pte {
namespace {

using pte_schema::Content;

// Pages of zeros cost nothing until they are written.
SharedBytes zeros(int64_t count) {
  const std::shared_ptr<void> memory(std::calloc(count + 1, 1), std::free);
  if (memory == nullptr) fail("out of memory for a state of {} bytes", count);
  return {{static_cast<const std::byte*>(memory.get()), static_cast<size_t>(count)}, memory};
}

template <class T>
aten::Argument list_of(const std::vector<T>& items) {
  Arguments list;
  for (const T item : items) list.push_back({item});
  return {list};
}

}  // namespace

Slots::Slots(const Container& container, const pte_schema::Method& method, Names& names,
             aten::Graph& graph)
    : container_(&container), method_(&method), names_(&names), graph_(&graph) {}

Slots Slots::inside(aten::Graph& graph) const {
  Slots inner = *this;
  inner.graph_ = &graph;
  inner.written_.clear();
  return inner;
}

Dims Slots::order_of(int slot) const {
  const pte_schema::Tensor& tensor = need(tensor_at(slot), "a tensor");
  Dims order = numbers_in<int>(tensor.order());
  if (!std::ranges::is_permutation(order, row_major(static_cast<int>(length_of(tensor.sizes())))))
    fail_damaged("a tensor's order does not have each of its dimensions once");
  return order;
}

aten::TensorMeta Slots::meta_at(int slot) const {
  const pte_schema::Tensor& tensor = *tensor_at(slot);
  const DType dtype = dtype_numbered(tensor.dtype());
  const auto sizes = numbers_in<int64_t>(tensor.sizes());
  checked_byte_count(dtype, sizes);
  if (tensor.storage_offset() != 0) fail_damaged("a tensor has a storage offset");
  return meta_for(dtype, sizes, tensor.dynamism() == pte_schema::Dynamism::Fixed, order_of(slot));
}

std::optional<Slots::Place> Slots::place_of(int slot) const {
  const pte_schema::Tensor* tensor = tensor_at(slot);
  const pte_schema::Allocation* place = tensor != nullptr ? tensor->allocation() : nullptr;
  if (place == nullptr) return std::nullopt;
  const uint64_t offset = uint64_t{place->offset_high()} << 32 | place->offset_low();
  const auto bytes = static_cast<uint64_t>(
      checked_byte_count(dtype_numbered(tensor->dtype()), numbers_in<int64_t>(tensor->sizes())));
  if (bytes == 0) return std::nullopt;
  const auto arenas = numbers_in<uint64_t>(method_->arena_sizes());
  if (place->arena() >= arenas.size() || offset > arenas[place->arena()] ||
      bytes > arenas[place->arena()] - offset) {
    fail_damaged("a tensor lies outside its arena");
  }
  return Place(place->arena(), offset);
}

aten::Argument Slots::fresh(int slot) const {
  return tensor_at(slot) != nullptr ? names_->tensor(meta_at(slot)) : names_->scalar();
}

void Slots::bind(int slot, aten::Argument contents) {
  contents_[slot] = std::move(contents);
  written_.insert(slot);
  if (const std::optional<Place> place = place_of(slot)) owners_[*place] = slot;
}

aten::Argument Slots::write(int slot) {
  const std::optional<Place> place = place_of(slot);
  if (place && method_wide_->states.contains(*place)) state_writes_.push_back(slot);
  bind(slot, fresh(slot));
  return contents_[slot];
}

void Slots::finish_writes() {
  for (const int slot : std::exchange(state_writes_, {})) {
    const int state = method_wide_->states.at(*place_of(slot));
    const aten::Argument value = viewed(contents_[slot], state);
    add(make_call("aten.copy_.default", {attribute(state), value}, {fresh(state)}, {}));
    contents_.erase(slot);
    owners_.erase(*place_of(slot));
  }
}

aten::Argument Slots::viewed(const aten::Argument& base, int slot) {
  if (!std::ranges::is_sorted(order_of(slot)))
    fail("a view of a tensor that is not row-major is not supported");
  aten::Argument view = fresh(slot);
  const auto sizes = numbers_in<int64_t>(tensor_at(slot)->sizes());
  add(make_call("aten.view.default", {base, list_of(sizes)}, {view}, {}));
  return view;
}

aten::Argument Slots::attribute(int slot) {
  const auto [entry, is_new] = method_wide_->attributes.try_emplace(slot);
  if (!is_new) return entry->second;
  const pte_schema::Tensor& tensor = *tensor_at(slot);
  const DType dtype = dtype_numbered(tensor.dtype());
  const Dims order = order_of(slot);
  const std::vector<int64_t> sizes = permuted(numbers_in<int64_t>(tensor.sizes()), order);
  const int64_t bytes = checked_byte_count(dtype, sizes);
  const bool is_stored =
      tensor.data() != 0 || (tensor.origin() != nullptr && tensor.origin()->is_external());
  const std::optional<Place> place = place_of(slot);
  if (!is_stored && !place && bytes > 0) fail_damaged("a tensor is read before anything writes it");
  const ConstantPtr value = constant_in(
      is_stored && bytes > 0 ? container_->contents_of(tensor) : zeros(bytes), dtype, sizes);

  std::string name = tensor.origin() != nullptr ? string_in(tensor.origin()->name()) : "";
  // Only in this arena does one place mean one buffer in all the methods.
  constexpr uint32_t kSharedArena = 2;
  if (name.empty()) {
    name = place && place->first == kSharedArena
               ? fmt::format("shared buffer at {}", place->second)
               : fmt::format("{}'s buffer {}", string_in(method_->name()), slot);
  }
  return entry->second = names_->attribute(name, permuted_constant(value, inverse(order))->read());
}

aten::Argument Slots::read_tensor(int slot) {
  const std::optional<Place> place = place_of(slot);
  if (!place) return attribute(slot);
  if (const auto owner = owners_.find(*place);
      owner != owners_.end() && tensor_at(slot)->data() == 0)
    return contents_[slot] = viewed(contents_.at(owner->second), slot);
  const auto [state, is_new] = method_wide_->states.try_emplace(*place, slot);
  // The buffer itself is declared before its views, and only it has a first value.
  for (int other = slot - 1; is_new && other >= 0; --other) {
    if (place_of(other) == place && !written_.contains(other)) state->second = other;
  }
  return state->second == slot ? attribute(slot) : viewed(attribute(state->second), slot);
}

aten::Argument Slots::read(int slot) {
  if (const auto found = contents_.find(slot); found != contents_.end()) return found->second;
  const pte_schema::Slot& entry = at(slot);
  if (entry.content_type() == Content::Nothing) return {};
  need(static_cast<const char*>(entry.content()), "a slot's contents");
  const auto each_slot = [&](const auto* list) {
    Arguments items;
    for (const int64_t item : numbers_in<int64_t>(list->items())) {
      const bool is_none = item == -1 && entry.content_type() == Content::OptionalTensorSlots;
      const auto index = static_cast<int>(std::clamp<int64_t>(item, -1, INT32_MAX));
      if (!is_none && at(index).content_type() >= Content::IntegerSlots)
        fail_damaged("a list holds a list");
      items.push_back(is_none ? aten::Argument() : read(index));
    }
    return aten::Argument{items};
  };
  switch (entry.content_type()) {
    case Content::Integer: return {entry.content_as_Integer()->value()};
    case Content::Boolean: return {entry.content_as_Boolean()->value()};
    case Content::Real: return {entry.content_as_Real()->value()};
    case Content::Text: return {string_in(entry.content_as_Text()->value())};
    case Content::Tensor: return read_tensor(slot);
    case Content::Reals: return list_of(numbers_in<double>(entry.content_as_Reals()->items()));
    case Content::Booleans: return list_of(numbers_in<bool>(entry.content_as_Booleans()->items()));
    case Content::IntegerSlots: return each_slot(entry.content_as_IntegerSlots());
    case Content::TensorSlots: return each_slot(entry.content_as_TensorSlots());
    case Content::OptionalTensorSlots: return each_slot(entry.content_as_OptionalTensorSlots());
    default: fail("a slot is of a kind that is not known; update Rushlight");
  }
}

}  // namespace rushlight::pte
