#include "compiler/ops/external.h"

#include "compiler/ops/views.h"

namespace rushlight {
namespace {

std::vector<Type> infer_external(const Node& node, Inference& rules) {
  const Dims dtypes = node.dims("dtypes");
  const Dims ranks = node.dims("ranks");
  rules.expect(dtypes.size() == ranks.size(), "a dtype and a rank for each result");
  std::vector<Type> types;
  int start = 0;
  for (size_t i = 0; i < ranks.size(); ++i) {
    rules.expect(dtypes[i] >= 0 && dtypes[i] < kDTypeCount, "known dtypes");
    types.push_back({static_cast<DType>(dtypes[i]),
                     part_of(node.get<Shape>("sizes"), start, start + ranks[i])});
    start += ranks[i];
  }
  return types;
}

}  // namespace

const OpDef kExternal = {
    .name = "external",
    .attributes = {{"backend", AttributeKind::kText},
                   {"kernel", AttributeKind::kText},
                   {"label", AttributeKind::kText},
                   {"integers", AttributeKind::kIntegers},
                   {"reals", AttributeKind::kTensor},
                   {"dtypes", AttributeKind::kIntegers},
                   {"ranks", AttributeKind::kIntegers},
                   {"sizes", AttributeKind::kIntegers}},
    .infer = infer_external,
    .is_random = true,  // For all that is known of it.
};

Values call_external(Graph& graph, const ExternalCall& call) {
  Shape dtypes;
  Shape ranks;
  Shape sizes;
  for (const Type& type : call.results) {
    dtypes.emplace_back(static_cast<int>(type.dtype));
    ranks.emplace_back(type.shape.size());
    sizes = joined(std::move(sizes), type.shape);
  }
  return graph.add({&kExternal,
                    call.inputs,
                    {call.backend, call.kernel, call.label, call.integers,
                     vector_constant<double>(DType::kF64, call.reals), dtypes, ranks, sizes}});
}

KernelArguments external_arguments(const Node& node) {
  KernelArguments arguments;
  arguments.integers = node.get<Shape>("integers");
  arguments.reals = elements_of<double>(*node.get<ConstantPtr>("reals"));
  return arguments;
}

}  // namespace rushlight
