// Turns size expressions into registers and the instructions that fill them.
#pragma once

#include <unordered_map>
#include <vector>

#include "compiler/ir/sym_int.h"
#include "format/schema.h"

namespace rushlight {

class RegisterFile {
 public:
  explicit RegisterFile(std::vector<schema::Instruction>& code) : code_(code) {}

  /// A register that holds `value` from here to the end of the current region. Each expression is
  /// computed once.
  uint32_t of(const SymInt& value);
  std::vector<uint32_t> of_all(const Shape& values);
  /// A register for an instruction, or the session, to write.
  uint32_t fresh(int64_t initial = 0);
  void bind(const SymInt& symbol, uint32_t location);

  /// What a branch or a loop's body computes is forgotten at its end, since it may not have run.
  void enter_region() { regions_.push_back(computed_.size()); }
  void leave_region();

  const std::vector<int64_t>& initial_values() const { return initial_; }

 private:
  uint32_t compute(const SymInt& value);
  uint32_t emit(schema::Opcode opcode, const SymInt& left, const SymInt& right);

  std::vector<schema::Instruction>& code_;
  std::vector<int64_t> initial_;
  std::unordered_map<SymInt, uint32_t> known_;
  std::vector<SymInt> computed_;
  std::vector<size_t> regions_;
};

}  // namespace rushlight
