// Where a method's inputs come from on the command line.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "frontend/npz.h"
#include "rushlight/program.h"
#include "rushlight/shared.h"

namespace rushlight {

/// An array of another dtype of the same kind is converted, with a note on stderr. `place` names
/// it.
SharedTensor read_input(const InputInfo& input, const SharedBytes& npy, const std::string& place);

/// The member for each input. Their order means nothing.
std::vector<NpzMember> match_members(const MethodInfo& method, std::vector<NpzMember> members);

/// Fails if an array of this shape is too large for the input. With `is_stack`, its first dimension
/// may count samples, and so have any size.
void require_room(const InputInfo& input, const NpzMember& array, bool is_stack);

/// Reads one .npy for each input, or one .npz for them all.
std::vector<SharedTensor> read_inputs(const MethodInfo& method, std::span<const std::string> paths);

/// Inputs of the example shapes. Floats are a fixed sequence in (0, 1]; the rest are `integer`.
std::vector<SharedTensor> make_up_inputs(const MethodInfo& method, int64_t integer);

/// Such as "1 input (x: float32 [2, 3])".
std::string list_inputs(const MethodInfo& method);

/// The tensors for calls of a method: row-major, aligned, and free to be written to.
class Arguments {
 public:
  Arguments(const MethodInfo& method, std::vector<SharedTensor> inputs);

  std::span<const TensorView> views() const { return views_; }
  /// Undoes what a call wrote to its inputs.
  void restore();

 private:
  std::vector<SharedTensor> copies_;
  std::vector<TensorView> views_;
  std::vector<std::pair<size_t, SharedTensor>> mutated_;  // With their first contents.
};

}  // namespace rushlight
