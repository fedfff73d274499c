#include "compiler/ops/reductions.h"

#include <algorithm>

#include "compiler/ops/elementwise.h"

namespace rushlight {
namespace {

using enum AttributeKind;

bool picks_an_element(Combiner combiner) {
  return combiner == Combiner::kMax || combiner == Combiner::kMin;
}

void require_not_empty(Inference& rules, const SymInt& size) {
  rules.require(less(0, size), "a maximum or minimum needs at least one element, found {}", {size});
}

std::vector<Type> infer_reduce(const Node& node, Inference& rules) {
  rules.expect_inputs(1, 1);
  const Combiner combiner = node.get<Combiner>("combiner");
  Type type = node.inputs[0].type();
  rules.expect(combiner != Combiner::kReplace, "a combiner other than replace");
  rules.expect(combiner != Combiner::kMean || is_float(type.dtype), "floats for a mean");
  int previous = -1;
  for (const int dim : node.dims("dims")) {
    rules.expect(dim > previous && dim < node.inputs[0].rank(), "distinct dims below the rank");
    if (picks_an_element(combiner)) require_not_empty(rules, type.shape[dim]);
    type.shape[dim] = 1;
    previous = dim;
  }
  return {type};
}

std::vector<Type> infer_arg_reduce(const Node& node, Inference& rules) {
  rules.expect_inputs(1, 1);
  rules.expect(picks_an_element(node.get<Combiner>("combiner")), "max or min");
  const int dim = rules.checked_dim();
  require_not_empty(rules, node.inputs[0].size(dim));
  return {{DType::kI64, with_size(node.inputs[0].shape(), dim, 1)}};
}

std::vector<Type> infer_scan(const Node& node, Inference& rules) {
  rules.expect_inputs(1, 1);
  rules.checked_dim();
  const Combiner combiner = node.get<Combiner>("combiner");
  rules.expect(combiner != Combiner::kMean && combiner != Combiner::kReplace,
               "a sum, product, max or min");
  return {node.inputs[0].type()};
}

// Kernels fold int64 alone. A narrower integer wraps the same way when the result is cast back.
Value foldable(Value x) {
  const bool is_integer = !is_float(x.dtype()) && x.dtype() != DType::kBool;
  return is_integer ? cast(x, DType::kI64) : widened(x);
}

}  // namespace

const OpDef kReduce = {
    .name = "reduce",
    .attributes = {{"combiner", kCombiner}, {"dims", kIntegers}},
    .infer = infer_reduce,
};

const OpDef kArgReduce = {
    .name = "arg_reduce",
    .attributes = {{"combiner", kCombiner}, {"dim", kInteger}},
    .infer = infer_arg_reduce,
};

const OpDef kScan = {
    .name = "scan",
    .attributes = {{"combiner", kCombiner}, {"dim", kInteger}},
    .infer = infer_scan,
};

Value reduce(Combiner combiner, Value x, Dims dims) {
  std::erase_if(dims, [&](int dim) { return x.size(dim) == 1; });
  if (dims.empty()) return x;
  std::ranges::sort(dims);
  return cast(x.graph().add(kReduce, {foldable(x)}, {combiner, Shape(dims.begin(), dims.end())}),
              x.dtype());
}

Value arg_reduce(Combiner combiner, Value x, int dim) {
  return x.graph().add(kArgReduce, {foldable(x)}, {combiner, SymInt(dim)});
}

Value scan(Combiner combiner, Value x, int dim) {
  return cast(x.graph().add(kScan, {foldable(x)}, {combiner, SymInt(dim)}), x.dtype());
}

}  // namespace rushlight
