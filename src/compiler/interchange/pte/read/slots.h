// What the slots of a method hold, as its instructions are read in order.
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

  /// A planned tensor that nothing has written is a view of what was last put in its memory, or if
  /// nothing was, state.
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

  // What lasts for the whole method, in whichever branch it is first read.
  struct Lasting {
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
  std::shared_ptr<Lasting> lasting_ = std::make_shared<Lasting>();
  std::map<int, aten::Argument> contents_;
  std::map<Place, int> owners_;
  std::set<int> written_;
  std::vector<int> state_writes_;
};

}  // namespace rushlight::pte
