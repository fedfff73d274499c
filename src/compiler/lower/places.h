// Where each value of one graph lies, and where the next one should go.
#pragma once

#include <unordered_map>

#include "compiler/lower/demands.h"
#include "compiler/lower/method_builder.h"

namespace rushlight {

class Places {
 public:
  Places(const Graph& graph, MethodBuilder& builder);

  /// Says which of the graph's nodes is being lowered.
  void set_position(int position) { position_ = position; }
  void set(Value value, const Placement& place);
  /// Lets the graph overwrite a buffer from outside it, with what becomes graph output `output`.
  void allow_update(const Placement& place, int output);

  const Placement& of(Value value);
  /// The value with unit stride along `unit_dim`, copied if it has to be.
  Placement with_unit_stride(Value value, int unit_dim);
  Placement in_row_major(Value value);
  /// A copy of a view's operand, of which the view can be taken, and in the order that the view's
  /// readers want if possible.
  Placement copy_for_view(const Node& view);

  /// Memory for a node's result: its slot in a concatenation, or else a new buffer.
  Placement for_result(Value result, int unit_dim);
  /// Memory for the result of a transfer.
  Placement across(Value result);
  /// Whether `result` may take over the memory of `operand`, one of its node's inputs.
  bool can_overwrite(Value operand, Value result);
  /// Whether no node after this one reads what a buffer given to `allow_update` holds now.
  bool is_spent(const Placement& place) const;
  bool has_slot(Value result) const { return demands_[result.id()].concat != nullptr; }

 private:
  // What this graph may overwrite once nothing reads it.
  struct Owned {
    int last_use = -1;
    /// State and inputs take only their own new contents, so a failed call leaves no junk there.
    std::optional<int> only_for_output;
  };

  Dims order_for(Value result, int unit_dim);
  Placement for_result_in_order(Value result, const Dims& order);
  std::optional<Placement> slot_before_reshape(const Node& reshape, const Dims& order);
  Placement own(Placement place);
  Placement allocate(Value value, const Dims& order);

  MethodBuilder& builder_;
  std::vector<Demand> demands_;
  std::vector<Placement> places_;
  std::unordered_map<int, Owned> owned_;
  int position_ = 0;
};

}  // namespace rushlight
