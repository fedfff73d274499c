#include "compiler/ops/indexing.h"

#include "compiler/ops/elementwise.h"

namespace rushlight {
namespace {

using enum AttributeKind;

std::vector<Type> infer_take(const Node& node, Inference& rules) {
  rules.expect_inputs(2, 2);
  const Value x = node.inputs[0];
  const Value positions = node.inputs[1];
  rules.expect(positions.dtype() == DType::kI64 && positions.rank() == 1, "an int64 vector");
  return {{x.dtype(), with_size(x.shape(), rules.checked_dim(), positions.size(0))}};
}

// Along the other dimensions, an element's own index is its position.
void require_positions_fit(const Node& node, Inference& rules) {
  const Value x = node.inputs[0];
  const Value positions = node.inputs[1];
  const int indexed = rules.checked_dim();
  rules.expect(positions.dtype() == DType::kI64 && positions.rank() == x.rank(),
               "int64 positions of the same rank");
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (dim == indexed) continue;
    rules.require(less_equal(positions.size(dim), x.size(dim)),
                  "expected an index of size at most {}, found {}",
                  {x.size(dim), positions.size(dim)});
  }
}

std::vector<Type> infer_gather(const Node& node, Inference& rules) {
  rules.expect_inputs(2, 2);
  require_positions_fit(node, rules);
  return {{node.inputs[0].dtype(), node.inputs[1].shape()}};
}

std::vector<Type> infer_scatter(const Node& node, Inference& rules) {
  rules.expect_inputs(3, 3);
  require_positions_fit(node, rules);
  rules.expect(node.inputs[2].dtype() == node.inputs[0].dtype(), "updates of the same dtype");
  rules.expect(node.get<Combiner>("combiner") != Combiner::kMean, "a combiner other than mean");
  rules.require_shape(node.inputs[2], node.inputs[1].shape(), "the updates");
  return {node.inputs[0].type()};
}

}  // namespace

const OpDef kTake = {
    .name = "take",
    .attributes = {{"dim", kInteger}, {"wraps", kInteger}},
    .infer = infer_take,
};

const OpDef kGather = {.name = "gather", .attributes = {{"dim", kInteger}}, .infer = infer_gather};

const OpDef kScatter = {
    .name = "scatter",
    .attributes = {{"dim", kInteger}, {"combiner", kCombiner}, {"wraps", kInteger}},
    .infer = infer_scatter,
    .updates_first_operand = true,
};

Value take(Value x, int dim, Value positions, bool wraps) {
  const Value taken = x.graph().add(kTake, {x, flatten(cast(positions, DType::kI64))},
                                    {SymInt(dim), SymInt(wraps)});
  return reshape(taken, joined(joined(part_of(x.shape(), 0, dim), positions.shape()),
                               part_of(x.shape(), dim + 1, x.rank())));
}

Value gather(Value x, int dim, Value positions) {
  return x.graph().add(kGather, {x, cast(positions, DType::kI64)}, {SymInt(dim)});
}

Value scatter(Value base, int dim, Value positions, Value updates, Combiner combiner, bool wraps) {
  const auto operand = [&](Value x) { return combiner == Combiner::kReplace ? x : widened(x); };
  const Values inputs = {operand(base), cast(positions, DType::kI64), operand(updates)};
  return cast(base.graph().add(kScatter, inputs, {SymInt(dim), combiner, SymInt(wraps)}),
              base.dtype());
}

Value put(Value base, int dim, Value positions, Value updates, Combiner combiner, bool wraps) {
  const Shape shape = with_size(base.shape(), dim, product(positions.shape()));
  const Value spread = expand(along(cast(positions, DType::kI64), dim, base.rank()), shape);
  return scatter(base, dim, spread, reshape(updates, shape), combiner, wraps);
}

}  // namespace rushlight
