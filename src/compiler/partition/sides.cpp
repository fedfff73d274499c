#include "compiler/partition/sides.h"

#include "compiler/ir/op_def.h"

namespace rushlight {

const OpDef kTransfer = {
    .name = "transfer",
    .infer =
        [](const Node& node, Inference& rules) {
          rules.expect_inputs(1, 1);
          return std::vector{node.inputs[0].type()};
        },
};

void Sides::put_on_device(Value value) {
  std::vector<Side>& sides = sides_[&value.graph()];
  sides.resize(value.graph().value_count(), Side::kHost);
  sides[value.id()] = Side::kDevice;
}

Side Sides::of(Value value) const {
  const auto found = sides_.find(&value.graph());
  const bool is_listed = found != sides_.end() && value.id() < std::ssize(found->second);
  return is_listed ? found->second[value.id()] : Side::kHost;
}

std::string_view Sides::reason_for(const Node& node) const {
  const auto found = reasons_.find(&node);
  return found != reasons_.end() ? found->second : std::string_view();
}

const KernelSelector& Sides::kernels_on(Side side) const {
  return side == Side::kHost && target_.is_device() ? *target_.host : target_;
}

const KernelSelector& Sides::kernels_of(const Node& node) const {
  return kernels_on(node.outputs.empty() ? Side::kHost : of(node.outputs[0]));
}

}  // namespace rushlight
