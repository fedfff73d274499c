// ExecuTorch's portable kernels add up in float32, divide integers in floats, and give an integer
// remainder the dividend's sign. Here those ops are rewritten in ones that it gets right.
#include "compiler/interchange/pte/write/legalize.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/reductions.h"

namespace rushlight::pte {
namespace {

Value running_sum(const Node& node) {
  Value total = node.inputs[0];
  const Combiner combiner = node.get<Combiner>("combiner");
  if (combiner > Combiner::kMean || total.dtype() == DType::kF32 || total.dtype() == DType::kBool)
    return {};
  const Dims dims = node.dims("dims");
  for (const int dim : dims) {
    const SymInt length = total.size(dim);
    total = slice(scan(Combiner::kSum, pad(total, dim, 1, 0, 0), dim), dim, length, 1);
  }
  return combiner == Combiner::kSum ? total
                                    : total / product(permuted(node.inputs[0].shape(), dims));
}

Value power(Value base, int64_t exponent) {
  if (exponent <= 1)
    return exponent == 1 ? base : full(base.graph(), base.dtype(), base.shape(), 1);
  const Value half = power(base, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * base;
}

Value exact_map(const Site& site) {
  using enum ScalarOp;
  const Node& node = site.node;
  const auto& terms = node.get<Expression>("expression");
  const Term& root = terms.back();
  if (info_of(root.op).arity != 2) return {};
  const auto operand = [&](int index) {
    const Term& leaf = terms[root.operands[index]];
    return leaf.op == kInput ? node.inputs[leaf.immediate.integer()]
                             : constant(site.graph, scalar_constant(leaf.dtype, leaf.immediate));
  };
  const bool is_integer = !is_float(root.dtype) && root.dtype != DType::kBool;
  if (root.op == kRemainder && root.dtype == DType::kF64) {
    const Value rest = apply(kFmod, {operand(0), operand(1)});
    return where(ne(rest, 0) & ne(lt(rest, 0), lt(operand(1), 0)), rest + operand(1), rest);
  }
  if (const Term& exponent = terms[root.operands[1]]; is_integer && root.op == kPow &&
                                                      exponent.op == kConstant &&
                                                      exponent.immediate.integer() >= 0) {
    return expand(power(operand(0), exponent.immediate.integer()),
                  site.original.outputs[0].shape());
  }
  if (!is_integer || (root.op != kRemainder && root.op != kDiv && root.op != kFmod)) return {};
  const Value a = operand(0);
  const Value b = operand(1);
  Value quotient = apply(kFloorDivide, {a, b});
  if (root.op != kRemainder)
    quotient = quotient + cast(lt(quotient, 0) & ne(quotient * b, a), root.dtype);
  return expand(root.op == kDiv ? quotient : a - quotient * b, site.original.outputs[0].shape());
}

}  // namespace

GraphPtr keep_kernels_exact(const Graph& graph) {
  return rewrite(graph, [](Site& site) -> Value {
    Node& node = site.node;
    if (node.is(kArgReduce) && node.inputs[0].dtype() == DType::kBool)
      node.inputs[0] = cast(node.inputs[0], DType::kU8);
    return node.is(kReduce) ? running_sum(node) : node.is(kMap) ? exact_map(site) : Value();
  });
}

}  // namespace rushlight::pte
