// Parameters, buffers and tensor constants. Those that share memory in PyTorch share it here.
#pragma once

#include "compiler/import/aten/scope.h"

namespace rushlight::aten {

/// Attributes that are views of one block of memory: a tied weight, or a cache that an export
/// lists both as a buffer and as a constant.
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

}  // namespace rushlight::aten
