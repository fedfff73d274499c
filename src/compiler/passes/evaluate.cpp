#include "compiler/passes/evaluate.h"

#include <algorithm>

#include "base/index.h"
#include "compiler/ir/widened.h"
#include "compiler/ops/assembly.h"
#include "runtime/kernel.h"
#include "rushlight/program.h"
#include "support/error.h"

namespace rushlight {
namespace {

using Tensors = std::vector<SharedTensor>;

// Reading a lazy constant recurses, and recomputes what its operands share.
constexpr int kMaxRecipeDepth = 8;

const Kernel* reference_kernel(const OpDef& op) {
  const KernelLibrary library = reference_kernels();
  const std::span kernels(library.kernels, library.count);
  const auto found = std::ranges::find(kernels, op.name, &Kernel::name);
  return found == kernels.end() ? nullptr : &*found;
}

void copy_into_slice(const SharedTensor& part, const SharedTensor& whole, int dim,
                     const SymInt& start, const SymInt& step) {
  const Strided target = layout_of(whole.view).slice(dim, start, part.view.sizes[dim], step);
  copy_elements(part.view, with_layout(whole, target).view);
}

void run_kernel(const Node& node, std::span<const SharedTensor> operands, const Tensors& results) {
  std::vector<TensorView> views;
  for (const SharedTensor& tensor : operands) views.push_back(tensor.view);
  for (const SharedTensor& tensor : results) views.push_back(tensor.view);
  if (std::ranges::all_of(results,
                          [](const SharedTensor& x) { return x.view.element_count() == 0; }))
    return;
  const KernelArguments arguments(node);
  const std::vector<int64_t> integers = values_of(arguments.integers);
  const Status status =
      reference_kernel(*node.op)->run({{.inputs = std::span(views).first(operands.size()),
                                        .outputs = std::span(views).last(results.size()),
                                        .integers = integers,
                                        .reals = arguments.reals,
                                        .expression = arguments.expression}});
  if (!status.ok()) fail("{}", status.message());
}

Tensors run(const Node& node, const Tensors& operands, const std::vector<Type>& types) {
  if (node.op->view != nullptr) {
    const bool is_direct = node.op->view(node, layout_of(operands[0].view)).has_value();
    const SharedTensor base = is_direct ? operands[0] : to_row_major(operands[0]);
    return {with_layout(base, *node.op->view(node, layout_of(base.view)))};
  }
  Tensors results;
  for (const Type& type : types)
    results.push_back(allocate_tensor(type.dtype, values_of(type.shape)));
  if (node.op->updates_first_operand) copy_elements(operands[0].view, results[0].view);
  if (node.is(kUpdateSlice)) {
    copy_into_slice(operands[1], results[0], node.dim(), node.get<SymInt>("start"),
                    node.get<SymInt>("step"));
  } else if (node.is(kConcat)) {
    int64_t start = 0;
    for (const SharedTensor& part : operands) {
      copy_into_slice(part, results[0], node.dim(), start, 1);
      start += part.view.sizes[node.dim()];
    }
  } else {
    run_kernel(node, std::span(operands).subspan(node.op->updates_first_operand ? 1 : 0), results);
  }
  return results;
}

Tensors read_all(const std::vector<ConstantPtr>& constants) {
  Tensors tensors;
  for (const ConstantPtr& constant : constants) tensors.push_back(constant->read());
  return tensors;
}

// One node, not yet run.
class Deferred final : public Constant {
 public:
  Deferred(const Node& node, std::vector<ConstantPtr> operands, const Type& type)
      : Constant(type.dtype, values_of(type.shape)),
        node_{.op = node.op, .attributes = node.attributes},
        operands_(std::move(operands)),
        type_(type) {
    for (const ConstantPtr& operand : operands_) depth_ = std::max(depth_, operand->depth() + 1);
  }

  SharedTensor read() const override { return run(node_, read_all(operands_), {type_})[0]; }
  int depth() const override { return depth_; }
  bool streams() const override {
    return node_.is(kMap) && std::ranges::all_of(operands_, &Constant::streams);
  }

  SharedTensor read_rows(int64_t begin, int64_t end) const override {
    if (!streams()) return Constant::read_rows(begin, end);
    Tensors rows;
    for (const ConstantPtr& operand : operands_) rows.push_back(operand->read_rows(begin, end));
    return run(node_, rows, {{type_.dtype, with_size(type_.shape, 0, end - begin)}})[0];
  }

 private:
  Node node_;
  std::vector<ConstantPtr> operands_;
  Type type_;
  int depth_ = 1;
};

}  // namespace

bool has_reference_kernel(const OpDef& op) { return reference_kernel(op) != nullptr; }

bool can_evaluate(const OpDef& op) {
  return op.view != nullptr || &op == &kConcat || &op == &kUpdateSlice || has_reference_kernel(op);
}

std::vector<ConstantPtr> evaluate(const Node& node, const std::vector<ConstantPtr>& operands,
                                  const std::vector<Type>& results) {
  if (const ConstantPtr halves = node.op->view != nullptr ? operands[0]->halves() : nullptr) {
    const ConstantPtr view = evaluate(node, {halves}, {{halves->dtype(), results[0].shape}})[0];
    return {widened_weight(view)};
  }
  const bool is_free_view = node.op->view != nullptr && operands[0]->stored() != nullptr &&
                            node.op->view(node, layout_of(operands[0]->stored()->view));
  if (!is_free_view && results.size() == 1) {
    const auto recipe = std::make_shared<Deferred>(node, operands, results[0]);
    if (recipe->byte_count() > kLazyBytes && recipe->depth() <= kMaxRecipeDepth) return {recipe};
  }
  std::vector<ConstantPtr> constants;
  for (SharedTensor& tensor : run(node, read_all(operands), results)) {
    constants.push_back(stored_constant(std::move(tensor)));
  }
  return constants;
}

}  // namespace rushlight
