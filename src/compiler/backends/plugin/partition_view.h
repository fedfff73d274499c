// Presents a network to a plug-in, in the C structs of rushlight/plugin.h.
#pragma once

#include <memory>
#include <vector>

#include "compiler/interchange/network/fused_ops.h"
#include "rushlight/plugin.h"

namespace rushlight::plugin {

/// Why those structs cannot describe the op, or empty if they can.
std::string why_not_representable(const network::FusedOp& fused);

class PartitionView {
 public:
  /// Weights are evaluated only `with_weights`, as that is most of the cost.
  PartitionView(const network::Network& network, bool with_weights);

  /// Valid as long as this object.
  const rushlight_partition& get() const { return partition_; }

 private:
  rushlight_value value_of(const network::Tensor& tensor, bool with_data);
  rushlight_layer layer_of(const network::Op& op);
  const rushlight_value* const* values_at(const std::vector<int>& indices);

  /// Holds `object` at a fixed address for as long as this lives.
  template <class T>
  const T& keep(T object) {
    auto held = std::make_shared<T>(std::move(object));
    kept_.push_back(held);
    return *held;
  }

  std::vector<std::shared_ptr<const void>> kept_;
  std::vector<const rushlight_value*> values_;
  rushlight_partition partition_;
};

}  // namespace rushlight::plugin
