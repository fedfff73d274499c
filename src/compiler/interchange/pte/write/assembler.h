// Appends slots and instructions to a method, and plans its memory. It knows nothing of graphs.
#pragma once

#include <map>
#include <unordered_map>

#include "compiler/interchange/pte/write/contents.h"
#include "compiler/ir/graph.h"
#include "compiler/plan/packing.h"

namespace rushlight::pte {

/// A slot is an entry of ExecuTorch's value table. Each `int` here is a slot's index.
class Assembler {
 public:
  Assembler(AssembledMethod& method, Contents& contents) : method_(method), contents_(contents) {}

  int add(Slot slot);
  int none() { return add({}); }
  int flag(bool value) { return add(value); }
  int list(pte_schema::Content kind, std::vector<int> slots) {
    return add(SlotList{kind, std::move(slots)});
  }

  /// Emits the instructions that compute a size, unless it is constant or has been computed
  /// already.
  int integer(const SymInt& value);
  int integers(const Shape& values);
  void bind(const SymInt& symbol, int slot) { integers_[symbol] = slot; }
  /// Sizes that a region computes are forgotten at its end, because it may not have run.
  void enter_region() { outer_integers_.push_back(integers_); }
  void leave_region();

  /// New working memory. Throws Error if a size has no upper bound.
  int tensor(const Type& type);
  int constant(const ConstantPtr& value);
  /// Memory that lasts from call to call.
  int state(const std::string& name, const ConstantPtr& initial);
  int view(int base, const Type& type);
  const TensorSlot& tensor_at(int slot) const { return std::get<TensorSlot>(method_.slots[slot]); }

  /// Calls an op such as "aten::add.out", and repeats its results as its last argument.
  void call_out(std::string_view op, std::vector<int> arguments, const std::vector<int>& results);
  /// Calls an op whose last argument is its result.
  int call(std::string_view op, std::vector<int> arguments);
  void call_delegate(size_t blob, std::vector<int> arguments);
  /// `to` gets the sizes of `from`.
  void copy(int from, int to) { call_out("aten::alias_copy.out", {from}, {to}); }
  void overwrite(int from, int to) { call("aten::copy_", {to, from, flag(false), to}); }

  int here() const { return static_cast<int>(method_.code.size()); }
  /// Returns the jump's index, so that `land` can set its destination later.
  int jump_unless(int condition, int destination = 0);
  void land(int jump) { method_.code[jump].target = here(); }
  /// Extends to the loop's end the lifetimes of earlier buffers that the body, from `start`, uses.
  void close_loop(int start);

  /// The inputs and outputs must have been set.
  void plan_memory();

 private:
  int compute(const SymInt& value);
  int compute(const Atom& atom);
  int primitive(std::string_view name, int a, int b);
  void emit(Instruction instruction);
  void touch(int slot, int time);

  AssembledMethod& method_;
  Contents& contents_;
  std::unordered_map<SymInt, int> integers_;
  std::vector<std::unordered_map<SymInt, int>> outer_integers_;
  std::unordered_multimap<uint64_t, int> constants_;
  std::vector<Lifetime> buffers_;
};

}  // namespace rushlight::pte
