#include "compiler/interchange/pte/write/assembler.h"

#include <algorithm>

#include "support/error.h"
#include "support/lists.h"

namespace rushlight::pte {
namespace {

using pte_schema::Action;
using pte_schema::Content;

TensorSlot slot_of(const Type& type) {
  TensorSlot slot = {type.dtype, {}, is_static(type.shape)};
  for (const SymInt& size : type.shape) {
    const int64_t bound = std::max<int64_t>(size.range().max, 0);
    if (bound > INT32_MAX) {
      fail("ExecuTorch plans its memory ahead, and a tensor of shape {} has no upper bound; {}",
           to_string(type.shape),
           size.stage() > 0 ? "its size depends on data, so write a .rush"
                            : "export with a `max` for each Dim, or write a .rush");
    }
    slot.bounds.push_back(bound);
  }
  return slot;
}

Type type_of(const Constant& value) {
  return {value.dtype(), {value.shape().begin(), value.shape().end()}};
}

}  // namespace

int Assembler::add(Slot slot) {
  method_.slots.push_back(std::move(slot));
  return static_cast<int>(method_.slots.size()) - 1;
}

int Assembler::integer(const SymInt& value) {
  if (const auto found = integers_.find(value); found != integers_.end()) return found->second;
  const int slot = value.is_constant() ? add(value.value()) : compute(value);
  return integers_[value] = slot;
}

int Assembler::integers(const Shape& values) {
  std::vector<int> slots;
  for (const SymInt& value : values) slots.push_back(integer(value));
  return list(Content::IntegerSlots, std::move(slots));
}

void Assembler::leave_region() {
  integers_ = std::move(outer_integers_.back());
  outer_integers_.pop_back();
}

int Assembler::primitive(std::string_view name, int a, int b) {
  return call(fmt::format("executorch_prim::{}.Scalar", name), {a, b, add(int64_t{0})});
}

int Assembler::compute(const SymInt& value) {
  const auto terms = value.monomials();
  if (value.offset() == 0 && terms.size() == 1 && terms[0].coefficient == 1 &&
      terms[0].factors.size() == 1)
    return compute(*terms[0].factors[0]);
  int total = value.offset() != 0 ? integer(value.offset()) : -1;
  for (const Monomial& term : terms) {
    int product = term.coefficient != 1 ? integer(term.coefficient) : -1;
    for (const auto& atom : term.factors) {
      const int factor = integer(SymInt(0, {{1, {atom}}}));
      product = product < 0 ? factor : primitive("mul", product, factor);
    }
    total = total < 0 ? product : primitive("add", total, product);
  }
  return total;
}

// ExecuTorch's comparisons give bools, which its arithmetic refuses; so these are arithmetic too.
int Assembler::compute(const Atom& atom) {
  using enum Atom::Kind;
  if (atom.kind == kSymbol) throw std::logic_error("size " + atom.symbol.name + " is not known");
  const int a = integer(atom.left);
  const int b = integer(atom.right);
  const auto at_most_one = [&](int x) { return primitive("sym_min", x, integer(1)); };
  switch (atom.kind) {
    case kFloorDiv: return primitive("floordiv", a, b);
    case kMod: return primitive("sub", a, primitive("mul", primitive("floordiv", a, b), b));
    case kMin: return primitive("sym_min", a, b);
    case kMax: return primitive("sym_max", a, b);
    default: break;
  }
  const int excess = primitive("sub", b, a);
  if (atom.kind == kLess) return at_most_one(primitive("sym_max", excess, integer(0)));
  const int differs = at_most_one(primitive("sym_max", excess, primitive("sub", a, b)));
  return primitive("sub", integer(1), differs);
}

int Assembler::tensor(const Type& type) {
  TensorSlot slot = slot_of(type);
  slot.buffer = static_cast<int>(buffers_.size());
  const SymInt count = product(Shape(slot.bounds.begin(), slot.bounds.end()));
  buffers_.push_back({INT32_MAX, 0, count * size_of(type.dtype)});
  return add(std::move(slot));
}

int Assembler::constant(const ConstantPtr& value) {
  const uint64_t hash = hash_of(*value);
  for (auto [entry, end] = constants_.equal_range(hash); entry != end; ++entry) {
    if (same_constant(*contents_.constants[tensor_at(entry->second).data - 1], *value))
      return entry->second;
  }
  TensorSlot slot = slot_of(type_of(*value));
  contents_.constants.push_back(value);
  slot.data = contents_.constants.size();
  return constants_.emplace(hash, add(std::move(slot)))->second;
}

int Assembler::state(const std::string& name, const ConstantPtr& initial) {
  const int slot = tensor(type_of(*initial));
  contents_.initial_values.push_back(initial);
  auto& tensor = std::get<TensorSlot>(method_.slots[slot]);
  tensor.data = contents_.initial_values.size();
  tensor.name = name;
  touch(slot, 0);
  touch(slot, INT32_MAX);
  return slot;
}

int Assembler::view(int base, const Type& type) {
  TensorSlot slot = slot_of(type);
  slot.buffer = tensor_at(base).buffer;
  slot.is_view = true;
  return call("executorch_prim::et_view.default",
              {base, integers(type.shape), add(std::move(slot))});
}

void Assembler::call_out(std::string_view op, std::vector<int> arguments,
                         const std::vector<int>& results) {
  arguments.insert(arguments.end(), results.begin(), results.end());
  arguments.push_back(results.size() == 1 ? results[0] : list(Content::TensorSlots, results));
  call(op, std::move(arguments));
}

int Assembler::call(std::string_view op, std::vector<int> arguments) {
  const int result = arguments.back();
  emit({Action::KernelCall, position_in(method_.operators, std::string(op)), std::move(arguments)});
  return result;
}

void Assembler::call_delegate(size_t blob, std::vector<int> arguments) {
  emit({Action::DelegateCall, position_in(method_.delegates, blob), std::move(arguments)});
}

int Assembler::jump_unless(int condition, int destination) {
  emit({Action::JumpIfFalse, destination, {condition}});
  return here() - 1;
}

void Assembler::emit(Instruction instruction) {
  for (const int slot : instruction.slots) touch(slot, here());
  method_.code.push_back(std::move(instruction));
}

void Assembler::touch(int slot, int time) {
  if (slot < 0) return;
  if (const auto* items = std::get_if<SlotList>(&method_.slots[slot])) {
    for (const int item : items->slots) touch(item, time);
  }
  const auto* tensor = std::get_if<TensorSlot>(&method_.slots[slot]);
  if (tensor == nullptr || tensor->buffer < 0) return;
  Lifetime& buffer = buffers_[tensor->buffer];
  buffer.first = std::min(buffer.first, time);
  buffer.last = std::max(buffer.last, time);
}

void Assembler::close_loop(int start) {
  for (Lifetime& buffer : buffers_) {
    if (buffer.first < start && buffer.last >= start) buffer.last = std::max(buffer.last, here());
  }
}

void Assembler::plan_memory() {
  // A caller may set an input once and run twice, so nothing else takes its memory.
  for (const int slot : method_.inputs) touch(slot, 0);
  for (const auto* slots : {&method_.inputs, &method_.outputs}) {
    for (const int slot : *slots) touch(slot, INT32_MAX);
  }
  for (Lifetime& buffer : buffers_) {
    buffer.last = std::min(buffer.last, here());
    buffer.first = std::min(buffer.first, buffer.last);
  }
  const Packing packing = pack(buffers_, [](const SymInt& offset) { return offset; });
  method_.buffer_offsets = values_of(packing.offsets);
  method_.arena_bytes = packing.total.value() + kOverread;
}

}  // namespace rushlight::pte
