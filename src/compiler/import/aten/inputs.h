// Binds a graph's inputs: the caller's, and the attributes that the program itself supplies.
#pragma once

#include "compiler/import/aten/scope.h"

namespace rushlight::aten {

/// Attributes (parameters, buffers and tensor constants) that are views of one block of memory: a
/// tied weight, or a cache that an export lists both as a buffer and as a constant.
class AttributeGroup {
 public:
  static std::vector<AttributeGroup> of(const Program& program);

  bool has_member(const std::string& qualified_name) const;
  const std::string& name() const { return members_[0]->qualified_name; }
  /// What the group holds before any call, if it is to be state.
  ConstantPtr initial_state() const;

  /// Binds each member to a constant. Returns their aliases, to see if any gets written.
  std::vector<Alias*> bind_constants(Scope& scope) const;
  /// Binds each member to a view of `state`, which is of initial_state()'s type.
  void bind_state(Scope& scope, Alias& state) const;

 private:
  bool is_one_tensor() const;

  std::vector<const Attribute*> members_;
};

/// Adds a graph input for each of the caller's, binds its name in `scope`, and adds checks of the
/// relations between sizes and of the recorded guards. Returns the items, in order.
std::vector<Item> bind_user_inputs(const Program& program, Scope& scope);

}  // namespace rushlight::aten
