// What goes into a .pte, before it is laid out.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "compiler/interchange/schemas/pte_generated.h"
#include "compiler/ir/constant.h"

namespace rushlight::pte {

/// XNNPACK's kernels may read this far past the end of a tensor.
inline constexpr int64_t kOverread = 64;
inline constexpr size_t kNameLength = 32;

struct TensorSlot {
  DType dtype = DType::kF32;
  std::vector<int64_t> bounds;
  bool is_fixed = true;
  /// The planned buffer that it owns or views, or -1.
  int buffer = -1;
  bool is_view = false;
  /// A 1-based index in Contents::constants or, if it has a buffer, in Contents::initial_values.
  uint32_t data = 0;
  std::string name;
};

struct SlotList {
  pte_schema::Content kind;
  std::vector<int> slots;
};

using Slot = std::variant<std::monostate, int64_t, bool, double, std::string, TensorSlot, SlotList>;

struct Instruction {
  pte_schema::Action action;
  int target;  ///< An operator, a delegate, or where a jump goes.
  std::vector<int> slots;
};

struct AssembledMethod {
  std::string name;
  std::string arguments_spec;
  std::string result_spec;
  std::vector<Slot> slots;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<Instruction> code;
  std::vector<std::string> operators;  ///< Such as "aten::add.out".
  std::vector<size_t> delegates;       ///< Positions in Contents::blobs.
  std::vector<int64_t> buffer_offsets;
  int64_t arena_bytes = 0;
};

/// Its weights are stored outside it, under names that are known only once they have been written.
struct XnnpackBlob {
  std::vector<uint8_t> bytes;
  std::vector<ConstantPtr> weights;
  std::vector<size_t> name_places;

  void set_name(size_t weight, std::string_view name) {
    std::ranges::copy(name, bytes.begin() + static_cast<ptrdiff_t>(name_places[weight]));
  }
};

struct Contents {
  std::vector<AssembledMethod> methods;
  std::vector<ConstantPtr> constants;
  std::vector<ConstantPtr> initial_values;
  std::vector<XnnpackBlob> blobs;
};

}  // namespace rushlight::pte
