// Tracks the contents of a method's slots (ExecuTorch's value table) as its instructions are read.
#pragma once

#include <map>
#include <set>

#include "compiler/interchange/pte/read/calls.h"
#include "compiler/interchange/pte/read/container.h"

namespace rushlight::pte {

/// A slot may be written many times, and each write gets a name of its own. Copy this to read a
/// branch or a loop's body.
class Slots {
 public:
  Slots(const Container& container, const pte_schema::Method& method, Names& names,
        aten::Graph& graph);

  /// The same slots, with their nodes going to `graph`, and nothing counted as written.
  Slots inside(aten::Graph& graph) const;

  /// A memory-planned tensor that has not been written is a view of the last tensor written at its
  /// address. If there is none, it is state.
  aten::Argument read(int slot);
  /// A name for the slot's new contents. Call `finish_writes` once the node is in the graph.
  aten::Argument write(int slot);
  /// Copies results that were planned into a state's memory to that state.
  void finish_writes();
  void bind(int slot, aten::Argument contents);
  /// A name for contents of the slot's type.
  aten::Argument fresh(int slot) const;

  bool is_bound(int slot) const { return contents_.contains(slot); }
  const std::set<int>& written() const { return written_; }
  const pte_schema::Slot& at(int slot) const { return *item_at(method_->slots(), slot, "a slot"); }
  /// Null for any other kind of slot.
  const pte_schema::Tensor* tensor_at(int slot) const { return at(slot).content_as_Tensor(); }
  /// The tensor's dimensions in memory, from the outermost.
  Dims order_of(int slot) const;

  void add(aten::Node node) { graph_->nodes.push_back(std::move(node)); }
  Names& names() const { return *names_; }

 private:
  using Place = std::pair<uint32_t, uint64_t>;  // An arena and an offset.

  // Shared by the whole method, whichever branch first reads an entry.
  struct MethodWide {
    std::map<int, aten::Argument> attributes;
    std::map<Place, int> states;
  };

  std::optional<Place> place_of(int slot) const;
  aten::TensorMeta meta_at(int slot) const;
  aten::Argument read_tensor(int slot);
  aten::Argument attribute(int slot);
  aten::Argument viewed(const aten::Argument& base, int slot);

  const Container* container_;
  const pte_schema::Method* method_;
  Names* names_;
  aten::Graph* graph_;
  std::shared_ptr<MethodWide> method_wide_ = std::make_shared<MethodWide>();
  std::map<int, aten::Argument> contents_;
  std::map<Place, int> owners_;
  std::set<int> written_;
  std::vector<int> state_writes_;
};

/// Adds a method's calls to the graph of `slots`. Its jumps become `cond` and `scan` again.
void read_instructions(const Container& container, const pte_schema::Method& method, Slots& slots);

}  // namespace rushlight::pte
