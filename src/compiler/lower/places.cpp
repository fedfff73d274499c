#include "compiler/lower/places.h"

#include <algorithm>

#include "compiler/ops/interpolation.h"
#include "compiler/ops/views.h"

namespace rushlight {
namespace {

// The innermost dimension that is longer than 1, or -1.
int innermost(const Shape& shape, const Dims& order) {
  const auto found =
      std::find_if(order.rbegin(), order.rend(), [&](int dim) { return shape[dim] != 1; });
  return found == order.rend() ? -1 : *found;
}

}  // namespace

Places::Places(const Graph& graph, MethodBuilder& builder)
    : builder_(builder),
      demands_(find_demands(graph, builder.sides())),
      places_(graph.value_count()) {}

void Places::set(Value value, const Placement& place) {
  places_[value.id()] = place;
  if (const auto owned = owned_.find(place.buffer); owned != owned_.end()) {
    owned->second.last_use = std::max(owned->second.last_use, demands_[value.id()].last_use);
  }
}

void Places::allow_update(const Placement& place, int output) {
  owned_[place.buffer].only_for_output = output;
}

Placement Places::own(Placement place) {
  owned_.emplace(place.buffer, Owned());
  return place;
}

Placement Places::allocate(Value value, const Dims& order) {
  return own(builder_.allocate(value.type(), order, builder_.sides().of(value)));
}

const Placement& Places::of(Value value) {
  // A constant enters the file only if something reads it in this form.
  if (places_[value.id()].buffer < 0)
    set(value, builder_.stored(constant_of(value), builder_.sides().of(value)));
  return places_[value.id()];
}

Placement Places::with_unit_stride(Value value, int unit_dim) {
  if (unit_dim == kAnyStrides) return of(value);
  if (const ConstantPtr known = constant_of(value))
    set(value, builder_.stored(known, builder_.sides().of(value), unit_dim));
  if (!of(value).where.has_unit_stride(unit_dim)) {
    // Later readers get the copy too.
    set(value, own(builder_.copy_in_order(of(value), with_innermost(value.rank(), unit_dim))));
  }
  return of(value);
}

Placement Places::in_row_major(Value value) {
  if (of(value).where.is_row_major()) return of(value);
  return own(builder_.copy_in_order(of(value), row_major(value.rank())));
}

// The result's slot in a concatenation, if it has one that can be seen in the operand's shape.
std::optional<Placement> Places::slot_before_reshape(const Node& reshape, const Dims& order) {
  if (!has_slot(reshape.outputs[0])) return std::nullopt;
  Placement slot = for_result_in_order(reshape.outputs[0], order);
  const std::optional<Strided> before = slot.where.reshape(reshape.inputs[0].shape());
  const std::optional<Strided> after = before ? reshape.op->view(reshape, *before) : std::nullopt;
  if (!before || !after || !after->is_same_as(slot.where)) return std::nullopt;
  slot.where = *before;
  return slot;
}

Placement Places::copy_for_view(const Node& view) {
  const Value operand = view.inputs[0];
  const Dims& wanted = demands_[view.outputs[0].id()].order;
  if (view.is(kReshape) && !wanted.empty()) {
    if (std::optional<Placement> slot = slot_before_reshape(view, wanted)) {
      builder_.copy(of(operand), *slot);
      return *slot;
    }
    const Dims order = order_before_reshape(view, wanted);
    if (view.op->view(view, Strided::dense(operand.shape(), order)))
      return own(builder_.copy_in_order(of(operand), order));
  }
  return in_row_major(operand);
}

Dims Places::order_for(Value result, int unit_dim) {
  const Shape& shape = result.shape();
  const Dims& wanted = demands_[result.id()].order;
  if (unit_dim != kAnyStrides) {
    const bool suits = !wanted.empty() && Strided::dense(shape, wanted).has_unit_stride(unit_dim);
    return suits ? wanted : with_innermost(result.rank(), unit_dim);
  }
  // These transpose in the cache, which is cheaper than a copy afterwards.
  if ((result.node()->is(kResample) || result.node()->is(kConcat)) && !wanted.empty())
    return wanted;
  // A kernel is fastest when its operands and its result run the same way.
  for (const Value input : result.node()->inputs) {
    if (input.rank() != result.rank() || constant_of(input) != nullptr || of(input).may_overlap)
      continue;
    const Dims order = of(input).where.order();
    if (innermost(input.shape(), order) < 0) continue;
    return !wanted.empty() && innermost(shape, wanted) == innermost(shape, order) ? wanted : order;
  }
  return wanted.empty() ? row_major(result.rank()) : wanted;
}

Placement Places::for_result(Value result, int unit_dim) {
  // A concatenation is placed early if one of its parts was computed in it.
  if (places_[result.id()].buffer >= 0) return places_[result.id()];
  const Dims order = order_for(result, unit_dim);
  Placement place = for_result_in_order(result, order);
  if (unit_dim == kAnyStrides || place.where.has_unit_stride(unit_dim)) return place;
  return allocate(result, order);
}

// The device is the faster at reordering, so it is the one to do it.
Placement Places::across(Value result) {
  const Dims& wanted = demands_[result.id()].order;
  const bool reorders = builder_.sides().of(result) == Side::kHost && !wanted.empty();
  return allocate(result, reorders ? wanted : of(result.node()->inputs[0]).where.order());
}

Placement Places::for_result_in_order(Value result, const Dims& order) {
  // The nest of concatenations that it ends up in, up to one that has a place or needs its own.
  Values nest = {result};
  while (places_[nest.back().id()].buffer < 0 && has_slot(nest.back())) {
    nest.push_back(demands_[nest.back().id()].concat->outputs[0]);
  }
  Placement place = places_[nest.back().id()];
  if (place.buffer < 0) place = allocate(nest.back(), order);
  for (; nest.size() > 1; nest.pop_back()) {
    set(nest.back(), place);
    const Value part = nest[nest.size() - 2];
    const Demand& slot = demands_[part.id()];
    place.where =
        place.where.slice(slot.concat->dim(), slot.concat_start, part.size(slot.concat->dim()), 1);
  }
  return place;
}

bool Places::is_spent(const Placement& place) const {
  return owned_.at(place.buffer).last_use <= position_;
}

bool Places::can_overwrite(Value operand, Value result) {
  if (constant_of(operand) != nullptr) return false;
  const Placement& place = of(operand);
  const auto owned = owned_.find(place.buffer);
  if (owned == owned_.end() || place.may_overlap || owned->second.last_use > position_)
    return false;
  const std::optional<int> output = owned->second.only_for_output;
  // An update saves a copy at once, and at worst costs one when the output is ready.
  return !output || *output == demands_[result.id()].becomes_output ||
         result.node()->op->updates_first_operand;
}

}  // namespace rushlight
