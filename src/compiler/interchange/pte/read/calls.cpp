#include "compiler/interchange/pte/read/calls.h"

#include <algorithm>
#include <map>

#include "compiler/interchange/schemas/executorch.h"
#include "support/error.h"

namespace rushlight::pte {
namespace {

using Renaming = std::pair<std::string_view, std::string_view>;

// The out variants whose names do not follow from those of their plain ops.
constexpr Renaming kIrregular[] = {
    {"aten.any.all_out", "aten.any.default"},
    {"aten.any.out", "aten.any.dim"},
    {"aten.arange.start_out", "aten.arange.start_step"},
    {"aten.div.out_mode", "aten.div.Tensor_mode"},
    {"aten.empty.out", "aten.empty.memory_format"},
    {"aten.max.dim_max", "aten.max.dim"},
    {"aten.max.unary_out", "aten.max.default"},
    {"aten.mean.dtype_out", "aten.mean.default"},
    {"aten.mean.out", "aten.mean.dim"},
    {"aten.min.dim_min", "aten.min.dim"},
    {"aten.min.unary_out", "aten.min.default"},
    {"aten.prod.int_out", "aten.prod.dim_int"},
    {"aten.sum.IntList_out", "aten.sum.dim_IntList"},
    {"aten.topk.values", "aten.topk.default"},
    {"aten.var.out", "aten.var.dim"},
};

// The prim ops that are not Python's operators of the same names.
constexpr Renaming kPrimOps[] = {
    {"ceil", "math.ceil"},        {"et_view", "aten.view.default"},
    {"round", "builtins.round"},  {"sym_float", "torch.sym_float"},
    {"sym_int", "torch.sym_int"}, {"sym_ite", "torch.sym_ite"},
    {"sym_max", "torch.sym_max"}, {"sym_min", "torch.sym_min"},
    {"sym_not", "torch.sym_not"}, {"trunc", "math.trunc"},
};

// Ops that only choose where elements lie. All but their first argument is dropped.
constexpr Renaming kPlacementOps[] = {
    {"dim_order_ops._clone_dim_order.", "aten.clone.default"},
    {"dim_order_ops._empty_dim_order.", "aten.empty.memory_format"},
    {"dim_order_ops._to_dim_order_copy.", "aten._to_copy.default"},
    {"et_copy.", "aten.clone.default"},
    {"et_vk.prepack.", "aten.alias.default"},
};

const Renaming* placement_op(const std::string& target) {
  const auto* found = std::ranges::find_if(
      kPlacementOps, [&](const Renaming& entry) { return target.starts_with(entry.first); });
  return found != std::end(kPlacementOps) ? found : nullptr;
}

std::shared_ptr<const aten::Op> own_op(const std::string& target) {
  static const auto ops = [] {
    std::map<std::string, std::shared_ptr<const aten::Op>> all;
    for (aten::OpRow& row : vulkan_ops()) {
      const auto op = std::make_shared<const aten::Op>(aten::parse_row(std::move(row)));
      for (const std::string& name : op->targets) all[name] = op;
    }
    return all;
  }();
  const auto found = ops.find(target);
  return found != ops.end() ? found->second : nullptr;
}

// Enumerations arrive as integers.
aten::Argument typed(const std::string& parameter, aten::Argument argument) {
  const auto* number = std::get_if<int64_t>(&argument.value);
  if (number == nullptr) return argument;
  if (parameter.ends_with("dtype")) return {aten::ScalarType{dtype_numbered(*number)}};
  return parameter == "memory_format" || parameter == "layout" ? aten::Argument() : argument;
}

}  // namespace

aten::Argument Names::scalar() { return {aten::Reference{fmt::format("value_{}", count_++)}}; }

aten::Argument Names::tensor(aten::TensorMeta meta) {
  aten::Argument argument = scalar();
  program_.graph.tensors[std::get<aten::Reference>(argument.value).name] = std::move(meta);
  return argument;
}

aten::Argument Names::attribute(const std::string& name, const SharedTensor& contents) {
  const TensorView& view = contents.view;
  const std::vector<int64_t> sizes(view.shape().begin(), view.shape().end());
  aten::Argument argument = tensor(meta_for(view.dtype, sizes, true, layout_of(view).order()));
  const auto bytes = static_cast<size_t>(view.element_count() * size_of(view.dtype));
  program_.attributes.push_back({std::get<aten::Reference>(argument.value).name,
                                 name,
                                 {{{view.as<std::byte>(), bytes}, contents.owner},
                                  {view.dtype},
                                  sizes,
                                  {view.strides.begin(), view.strides.begin() + view.rank}}});
  return argument;
}

const aten::TensorMeta* Names::meta_of(const aten::Argument& argument) const {
  const auto* reference = std::get_if<aten::Reference>(&argument.value);
  const auto& tensors = program_.graph.tensors;
  const auto found = reference != nullptr ? tensors.find(reference->name) : tensors.end();
  return found != tensors.end() ? &found->second : nullptr;
}

aten::TensorMeta meta_for(DType dtype, const std::vector<int64_t>& sizes, bool is_fixed,
                          Dims order) {
  const auto recorded = [&](int64_t value) {
    return aten::RecordedSize{{.integer = value}, is_fixed ? std::optional(value) : std::nullopt};
  };
  if (order.empty()) order = row_major(static_cast<int>(sizes.size()));
  aten::TensorMeta meta = {.dtype = aten::ScalarType{dtype},
                           .dtype_name = std::string(name_of(dtype)),
                           .storage_offset = recorded(0),
                           .is_enforced = is_fixed};
  for (const int64_t size : sizes) meta.sizes.push_back(recorded(size));
  for (const SymInt& stride : Strided::dense({sizes.begin(), sizes.end()}, order).strides)
    meta.strides.push_back(recorded(stride.value()));
  return meta;
}

DType dtype_numbered(int64_t number) {
  for (const auto& [known, dtype] : executorch::kDTypes) {
    if (known == number) return dtype;
  }
  constexpr int64_t kFirstComplex = 8;
  if (number >= kFirstComplex && number < kFirstComplex + 3)
    fail("complex tensors are not supported in a .pte; compile the .pt2");
  fail("PyTorch's dtype number {} is not supported", number);
}

std::string plain_target(std::string name, const std::string& overload) {
  constexpr std::string_view kPrim = "executorch_prim::";
  if (name.starts_with(kPrim)) {
    name.erase(0, kPrim.size());
    const auto* found = std::ranges::find(kPrimOps, name, &Renaming::first);
    return found != std::end(kPrimOps) ? std::string(found->second) : "_operator." + name;
  }
  if (const size_t colons = name.find("::"); colons != std::string::npos)
    name.replace(colons, 2, ".");
  const auto* irregular = std::ranges::find(kIrregular, name + "." + overload, &Renaming::first);
  if (irregular != std::end(kIrregular)) return std::string(irregular->second);
  std::string plain = overload.empty() || overload == "out" ? "default" : overload;
  if (plain.ends_with("_out")) plain.resize(plain.size() - 4);
  // The quantized ops spell this overload both ways.
  for (const std::string& spelling :
       {plain, std::string(overload == "out" ? "Tensor" : "tensor")}) {
    const bool is_candidate = spelling == plain || overload == "out" || plain == "Tensor";
    if (std::string target = fmt::format("{}.{}", name, spelling); is_candidate && is_known(target))
      return target;
  }
  return name + "." + plain;
}

bool is_known(const std::string& target) {
  return placement_op(target) != nullptr || own_op(target) != nullptr ||
         aten::find_op(target, true).op != nullptr;
}

aten::Node make_call(std::string target, Arguments arguments, Arguments outputs,
                     const SourceLocation& source, bool has_placement) {
  if (const Renaming* renaming = placement_op(target)) {
    target = renaming->second;
    arguments.resize(1);
  }
  aten::Node node = {target, {}, std::move(outputs), source, own_op(target)};
  const aten::Op* op = node.op != nullptr ? node.op.get() : aten::find_op(target, false).op;
  std::vector<std::string> names;
  for (size_t i = 0; op != nullptr && i < op->parameters.size(); ++i)
    names.push_back(op->parameters[i].name);
  if (!has_placement && std::ranges::count(names, "layout") > 0) {
    for (const char* name : {"dtype", "layout", "device", "pin_memory"}) std::erase(names, name);
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::string name = i < names.size() ? names[i] : fmt::format("arg_{}", i);
    aten::Argument argument = typed(name, std::move(arguments[i]));
    node.inputs.push_back({std::move(name), std::move(argument)});
  }
  return node;
}

}  // namespace rushlight::pte
