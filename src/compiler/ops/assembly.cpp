#include "compiler/ops/assembly.h"

namespace rushlight {
namespace {

using enum AttributeKind;

std::vector<Type> infer_concat(const Node& node, Inference& rules) {
  rules.expect_inputs(1, SIZE_MAX);
  rules.expect_same_dtype(node.inputs.size());
  const int dim = rules.checked_dim();
  const Value first = node.inputs[0];
  SymInt total;
  for (const Value part : node.inputs) {
    rules.expect(part.rank() == first.rank(), "operands of one rank");
    rules.require_shape(part, with_size(first.shape(), dim, part.size(dim)), "an operand");
    total = total + part.size(dim);
  }
  return {{first.dtype(), with_size(first.shape(), dim, total)}};
}

std::vector<Type> infer_update_slice(const Node& node, Inference& rules) {
  rules.expect_inputs(2, 2);
  rules.expect_same_dtype(2);
  const int dim = rules.checked_dim();
  const Value base = node.inputs[0];
  const Value part = node.inputs[1];
  rules.expect(part.rank() == base.rank(), "operands of one rank");
  rules.require_shape(part, with_size(base.shape(), dim, part.size(dim)), "the new part");
  require_slice_in_bounds(rules, base.size(dim), node.get<SymInt>("start"), part.size(dim),
                          node.get<SymInt>("step"));
  return {base.type()};
}

}  // namespace

const OpDef kConcat = {.name = "concat", .attributes = {{"dim", kInteger}}, .infer = infer_concat};

const OpDef kUpdateSlice = {
    .name = "update_slice",
    .attributes = {{"dim", kInteger}, {"start", kInteger}, {"step", kInteger}},
    .infer = infer_update_slice,
    .updates_first_operand = true,
};

Value concat(Values parts, int dim) {
  const Value first = parts.at(0);
  std::erase_if(parts, [&](Value part) { return dim < part.rank() && part.size(dim) == 0; });
  if (parts.size() <= 1) return parts.empty() ? first : parts[0];
  return first.graph().add(kConcat, std::move(parts), {SymInt(dim)});
}

Value update_slice(Value base, Value part, int dim, const SymInt& start, const SymInt& step) {
  if (start == 0 && step == 1 && part.type() == base.type()) return part;
  return base.graph().add(kUpdateSlice, {base, part}, {SymInt(dim), start, step});
}

Value pad(Value x, int dim, const SymInt& before, const SymInt& after, const Operand& fill) {
  const SymInt total = x.size(dim) + before + after;
  const SymInt kept = max(x.size(dim) + min(before, 0) + min(after, 0), 0);
  const SymInt leading = min(max(before, 0), total);
  const auto filler = [&](const SymInt& size) {
    return full(x.graph(), x.dtype(), with_size(x.shape(), dim, size), fill);
  };
  return concat(
      {filler(leading), slice(x, dim, max(-before, 0), kept), filler(total - leading - kept)}, dim);
}

}  // namespace rushlight
