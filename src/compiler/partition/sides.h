// Whether each value lies on the host or on the device.
#pragma once

#include <unordered_map>

#include "compiler/partition/kernel_selector.h"

namespace rushlight {

enum class Side : uint8_t { kHost, kDevice };

/// Copies its operand to the other side. In a partitioned graph every other node has its operands
/// and results on one side, except that the condition of a `while` is on the host.
extern const OpDef kTransfer;

/// Everything is on the host until it is put on the device.
class Sides {
 public:
  explicit Sides(const KernelSelector& target) : target_(target) {}

  void put_on_device(Value value);
  void set_reason(const Node& node, std::string reason) { reasons_[&node] = std::move(reason); }

  Side of(Value value) const;
  /// Why a node is not on the device, or empty.
  std::string_view reason_for(const Node& node) const;
  const KernelSelector& kernels_on(Side side) const;
  const KernelSelector& kernels_of(const Node& node) const;

 private:
  const KernelSelector& target_;
  std::unordered_map<const Graph*, std::vector<Side>> sides_;
  std::unordered_map<const Node*, std::string> reasons_;
};

}  // namespace rushlight
