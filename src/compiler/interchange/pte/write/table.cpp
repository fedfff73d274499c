// Arguments that add to the FlatBuffer are evaluated in separate statements, as in write/table.cpp.
#include "compiler/interchange/pte/write/table.h"

#include <algorithm>

#include "compiler/interchange/schemas/executorch.h"

namespace rushlight::pte {
namespace {

namespace ps = pte_schema;
using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

template <class Item>
auto each_of(const std::vector<Item>& items, const auto& write) {
  std::vector<decltype(write(items[0]))> offsets;
  offsets.reserve(items.size());
  for (const Item& item : items) offsets.push_back(write(item));
  return offsets;
}

class MethodTable {
 public:
  MethodTable(FlatBufferBuilder& out, const AssembledMethod& method) : out_(out), method_(method) {}

  Offset<ps::Method> write(const DataLayout& layout) const {
    const auto structure = ps::CreateStructureDirect(out_, method_.arguments_spec.c_str(),
                                                     method_.result_spec.c_str());
    const auto slots = each_of(method_.slots, [&](const Slot& slot) {
      return std::visit([&](const auto& content) { return slot_for(content); }, slot);
    });
    const auto code = each_of(method_.code, [&](const Instruction& x) { return instruction(x); });
    const std::vector chains = {
        ps::CreateChainDirect(out_, &method_.inputs, &method_.outputs, &code)};
    const auto operators = each_of(method_.operators, [&](const std::string& name) {
      const size_t dot = std::min(name.find('.'), name.size());
      return ps::CreateOperatorDirect(out_, name.substr(0, dot).c_str(),
                                      name.substr(std::min(dot + 1, name.size())).c_str());
    });
    const auto delegates = each_of(method_.delegates, [&](size_t blob) {
      const std::vector<Offset<ps::DelegateOption>> none;
      const auto place = ps::CreateBlobPlace(out_, true, layout.blobs[blob]);
      return ps::CreateDelegateDirect(out_, std::string(executorch::kXnnpackBackend).c_str(), place,
                                      &none);
    });
    const std::vector<int64_t> arenas = {0, method_.arena_bytes};
    return ps::CreateMethodDirect(out_, method_.name.c_str(), structure, &slots, &method_.inputs,
                                  &method_.outputs, &chains, &operators, &delegates, &arenas);
  }

 private:
  template <class T>
  Offset<ps::Slot> holding(Offset<T> content) const {
    return ps::CreateSlot(out_, ps::ContentTraits<T>::enum_value, content.Union());
  }

  Offset<ps::Slot> slot_for(std::monostate /*none*/) const {
    return holding(ps::CreateNothing(out_));
  }
  Offset<ps::Slot> slot_for(int64_t x) const { return holding(ps::CreateInteger(out_, x)); }
  Offset<ps::Slot> slot_for(bool x) const { return holding(ps::CreateBoolean(out_, x)); }
  Offset<ps::Slot> slot_for(double x) const { return holding(ps::CreateReal(out_, x)); }
  Offset<ps::Slot> slot_for(const std::string& x) const {
    return holding(ps::CreateTextDirect(out_, x.c_str()));
  }

  Offset<ps::Slot> slot_for(const SlotList& list) const {
    if (list.kind == ps::Content::TensorSlots)
      return holding(ps::CreateTensorSlotsDirect(out_, &list.slots));
    if (list.kind == ps::Content::OptionalTensorSlots)
      return holding(ps::CreateOptionalTensorSlotsDirect(out_, &list.slots));
    const std::vector<int64_t> wide(list.slots.begin(), list.slots.end());
    return holding(ps::CreateIntegerSlotsDirect(out_, &wide));
  }

  Offset<ps::Slot> slot_for(const TensorSlot& tensor) const {
    Offset<ps::Allocation> allocation;
    if (tensor.buffer >= 0 && !tensor.is_view) {
      const auto offset = static_cast<uint64_t>(method_.buffer_offsets[tensor.buffer]);
      allocation = ps::CreateAllocation(out_, 1, static_cast<uint32_t>(offset), offset >> 32);
    }
    const auto origin = tensor.name.empty()
                            ? Offset<ps::TensorOrigin>()
                            : ps::CreateTensorOriginDirect(out_, 0, tensor.name.c_str());
    const std::vector<int> sizes(tensor.bounds.begin(), tensor.bounds.end());
    const Dims dims = row_major(static_cast<int>(sizes.size()));
    const std::vector<uint8_t> order(dims.begin(), dims.end());
    const int dtype =
        std::ranges::find(executorch::kDTypes, tensor.dtype, &std::pair<int, DType>::second)->first;
    return holding(ps::CreateTensorDirect(
        out_, static_cast<int8_t>(dtype), 0, &sizes, &order, false, tensor.data, allocation, 0,
        tensor.is_fixed ? ps::Dynamism::Fixed : ps::Dynamism::Bounded, origin));
  }

  Offset<ps::Instruction> instruction(const Instruction& x) const {
    const Offset<void> action = x.action == ps::Action::KernelCall
                                    ? ps::CreateKernelCallDirect(out_, x.target, &x.slots).Union()
                                : x.action == ps::Action::DelegateCall
                                    ? ps::CreateDelegateCallDirect(out_, x.target, &x.slots).Union()
                                    : ps::CreateJumpIfFalse(out_, x.slots[0], x.target).Union();
    return ps::CreateInstruction(out_, x.action, action);
  }

  FlatBufferBuilder& out_;
  const AssembledMethod& method_;
};

}  // namespace

std::vector<std::byte> table_of(const Contents& contents, const DataLayout& layout) {
  FlatBufferBuilder out;
  out.ForceDefaults(true);
  const auto methods = each_of(contents.methods, [&](const AssembledMethod& method) {
    return MethodTable(out, method).write(layout);
  });
  const auto segments = each_of(layout.segments, [&](const std::pair<uint64_t, uint64_t>& segment) {
    return ps::CreateSegment(out, segment.first, segment.second);
  });
  const auto constants = ps::CreateSegmentPartsDirect(out, 0, &layout.constants);
  const std::vector initial_values = {ps::CreateSegmentPartsDirect(out, 1, &layout.initial_values)};
  std::vector<Offset<ps::NamedSegment>> names;
  names.reserve(layout.names.size());
  for (const auto& [name, segment] : layout.names)
    names.push_back(ps::CreateNamedSegmentDirect(out, name.c_str(), segment));
  const std::vector<Offset<ps::Bytes>> none;
  out.Finish(ps::CreateProgramDirect(out, 0, &methods, &none, &none, &segments, constants,
                                     &initial_values, &names),
             std::string(executorch::kProgramMagic).c_str());
  const auto bytes = std::as_bytes(std::span(out.GetBufferPointer(), out.GetSize()));
  return {bytes.begin(), bytes.end()};
}

}  // namespace rushlight::pte
