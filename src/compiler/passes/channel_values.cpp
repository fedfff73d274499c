#include "compiler/passes/channel_values.h"

#include <ranges>

#include "compiler/ops/views.h"

namespace rushlight {

std::optional<ChannelValues> channel_values(Value x, int dim) {
  constexpr size_t kMaxViewsToConstant = 8;
  std::vector<const Node*> views;
  for (; x.node() != nullptr && x.node()->op->view && views.size() < kMaxViewsToConstant;
       x = views.back()->inputs[0]) {
    views.push_back(x.node());
  }
  const ConstantPtr source = constant_of(x);
  if (source == nullptr || source->stored() == nullptr) return std::nullopt;
  const TensorView& elements = source->stored()->view;
  std::optional<Strided> layout = layout_of(elements);
  for (const Node* view : std::views::reverse(views)) {
    layout = view->op->view(*view, *layout);
    if (!layout) return std::nullopt;
  }
  for (const int other : row_major(layout->rank())) {
    const bool is_fixed = layout->sizes[other] == 1 || layout->is_broadcast(other);
    if (layout->sizes[other] == 0 || (other != dim && !is_fixed)) return std::nullopt;
  }
  if (!is_static({layout->offset, layout->strides[dim], layout->sizes[dim]})) return std::nullopt;
  ChannelValues values(layout->sizes[dim].value());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = elements.as<float>()[layout->offset.value() + i * layout->strides[dim].value()];
  }
  return values;
}

}  // namespace rushlight
