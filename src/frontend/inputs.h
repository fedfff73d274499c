// Reads a method's inputs from NumPy's files or from photos, or generates them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "frontend/npz.h"
#include "rushlight/program.h"
#include "rushlight/quantization.h"

namespace rushlight {

/// Reads a .npy, which `place` names in messages. An array of another dtype of the same kind is
/// converted, with a note on stderr.
SharedTensor read_input(const InputInfo& input, const SharedBytes& npy, const std::string& place);

/// Puts the members in the order of the method's inputs, by their keys.
std::vector<NpzMember> match_members(const MethodInfo& method, std::vector<NpzMember> members);

/// Reads a .npz, and refuses an array that is too large for its input before inflating anything.
/// With `holds_samples`, an array's first dimension may count samples, and so have any size.
std::vector<NpzMember> read_arrays(const MethodInfo& method, const SharedBytes& npz,
                                   bool holds_samples);

/// Reads one .npy for each input, or one .npz for them all. A method with one input also takes a
/// batch of photos, if `program` records their preprocessing.
std::vector<SharedTensor> read_inputs(const MethodInfo& method, std::span<const std::string> paths,
                                      const Program* program = nullptr);

/// Reads calibration data from a .npz, a .npy or a folder of them, in one of the layouts that
/// docs/quantization.md describes. The result has at least one sample.
std::vector<Sample> read_samples(const MethodInfo& method, const std::filesystem::path& path);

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
  std::vector<std::pair<size_t, SharedTensor>> mutated_;  // With their original contents.
};

}  // namespace rushlight
