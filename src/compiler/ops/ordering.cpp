#include "compiler/ops/ordering.h"

#include "compiler/ops/elementwise.h"

namespace rushlight {
namespace {

using enum AttributeKind;

std::vector<Type> infer_sort(const Node& node, Inference& rules) {
  rules.expect_inputs(1, 1);
  const Value x = node.inputs[0];
  const int dim = rules.checked_dim();
  const auto& count = node.get<SymInt>("count");
  rules.require(less_equal(0, count) * less_equal(count, x.size(dim)),
                "expected to select from 0 to {} elements, found {}", {x.size(dim), count});
  return {{DType::kI64, with_size(x.shape(), dim, count)}};
}

std::vector<Type> infer_search(const Node& node, Inference& rules) {
  rules.expect_inputs(2, 2);
  rules.expect_same_dtype(2);
  const Value sorted = node.inputs[0];
  const Value values = node.inputs[1];
  rules.expect(values.rank() > 0 && sorted.rank() == values.rank(), "lines in tensors of one rank");
  rules.require_shape(sorted, with_size(values.shape(), values.rank() - 1, sorted.size(-1)),
                      "the sorted lines");
  return {{DType::kI64, values.shape()}};
}

// The same order in one of the few dtypes that tuned kernels take.
Value comparable(Value x) { return is_float(x.dtype()) ? widened(x) : cast(x, DType::kI64); }

}  // namespace

const OpDef kSort = {
    .name = "sort",
    .attributes = {{"dim", kInteger}, {"descending", kInteger}, {"count", kInteger}},
    .infer = infer_sort,
};

const OpDef kSearch = {
    .name = "search",
    .attributes = {{"after_equals", kInteger}},
    .infer = infer_search,
};

Value sorted_positions(Value x, int dim, bool is_descending, const SymInt& count) {
  return x.graph().add(kSort, {comparable(x)}, {SymInt(dim), SymInt(is_descending), count});
}

Value search(Value sorted, Value values, bool after_equals) {
  const Value lines = sorted.rank() == 1 ? flatten(values) : values;
  return reshape(
      values.graph().add(kSearch, {comparable(sorted), comparable(lines)}, {SymInt(after_equals)}),
      values.shape());
}

}  // namespace rushlight
