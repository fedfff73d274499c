#include "compiler/interchange/pte/write/method.h"

#include <algorithm>
#include <set>

#include "compiler/interchange/schemas/executorch.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/control.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/external.h"
#include "support/error.h"

namespace rushlight::pte {
namespace {

using SlotNumbers = std::vector<int>;

// The trip count, if the loop came from `scan` or `map`: its first operand is then the counter, and
// its body starts by reading that as an index.
std::optional<SymInt> trip_count_of(const Node& loop) {
  const Graph& body = *loop.regions[1];
  const bool reads_position = std::ranges::any_of(body.nodes(), [&](const Node& node) {
    return node.is(kItem) && node.inputs[0] == body.inputs()[0] &&
           node.get<SymInt>("symbol").range().min == 0;
  });
  const Node* test = loop.regions[0]->outputs()[0].made_by(kMap);
  if (!reads_position || test == nullptr) return std::nullopt;
  const auto& terms = test->get<Expression>("expression");
  const Term& limit = terms[terms.back().operands[1]];
  if (limit.op == ScalarOp::kConstant) return limit.immediate.integer();
  const Node* size = test->inputs.back().made_by(kMap);
  return size != nullptr ? std::optional(size->get<Shape>("sizes").at(0)) : std::nullopt;
}

// ExecuTorch has no assert. Viewing one element as `holds` elements fails the call unless that is
// 1.
void require_at_run_time(const SymInt& holds, Assembler& out) {
  if (holds == 1) return;
  const int element = out.constant(vector_constant<uint8_t>(DType::kU8, std::array<uint8_t, 1>{}));
  out.view(element, {DType::kU8, {holds}});
}

// Copies as if in parallel, although a source may alias a target. `values` supply the types.
void overwrite_all(SlotNumbers sources, const SlotNumbers& targets, std::span<const Value> values,
                   Assembler& out) {
  std::set<int> overwritten;
  for (const int target : targets) overwritten.insert(out.tensor_at(target).buffer);
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!overwritten.contains(out.tensor_at(sources[i]).buffer)) continue;
    const int copy = out.tensor(values[i].type());
    out.copy(std::exchange(sources[i], copy), copy);
  }
  for (size_t i = 0; i < sources.size(); ++i) out.overwrite(sources[i], targets[i]);
}

// ExecuTorch checks only the upper bounds of a dynamic input's sizes, so this adds the lower ones.
int add_input(Value input, const std::string& name, Assembler& out) {
  const int tensor =
      with_context(fmt::format("input '{}'", name), [&] { return out.tensor(input.type()); });
  for (int dim = 0; dim < input.rank() && !is_static(input.shape()); ++dim) {
    const SymInt& size = input.size(dim);
    const int slot =
        out.call("aten::sym_size.int", {tensor, out.integer(dim), out.add(int64_t{0})});
    if (!size.is_constant()) out.bind(size, slot);
    // This symbol has no range, so the check cannot be simplified away.
    const SymInt found(Symbol{fmt::format("size_{}", slot)});
    out.bind(found, slot);
    if (size.range().min > 0) require_at_run_time(less_equal(size.range().min, found), out);
  }
  return tensor;
}

class GraphAssembler {
 public:
  GraphAssembler(const Graph& graph, Assembler& out)
      : graph_(graph), out_(out), slots_(graph.value_count(), -1) {}

  /// Gives the slots of the outputs.
  SlotNumbers run(const SlotNumbers& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) slots_[graph_.inputs()[i].id()] = inputs[i];
    const std::vector<int> uses = count_uses(graph_);
    for (const Node& node : graph_.nodes()) {
      // Most readers of a broadcast can do without it.
      if (!is_live(node, uses) || node.is(kConstant) || node.is(kExpand)) continue;
      try {
        add(node);
      } catch (const Error& error) {
        if (!node.regions.empty()) throw;
        fail("{} ({})", error.what(), describe(*node.source));
      }
    }
    return slots_of(graph_.outputs());
  }

 private:
  int slot_of(Value x) {
    if (slots_[x.id()] >= 0) return slots_[x.id()];
    const ConstantPtr known = constant_of(x);
    return slots_[x.id()] = known != nullptr ? out_.constant(known) : call(*x.node());
  }

  SlotNumbers slots_of(const Values& values) {
    SlotNumbers slots;
    for (const Value x : values) slots.push_back(slot_of(x));
    return slots;
  }

  int call(const Node& node) {
    return call_kernel(node, [this](Value x) { return slot_of(x); }, out_);
  }

  SlotNumbers new_results(const Node& node) {
    SlotNumbers results;
    for (const Value x : node.outputs) results.push_back(slots_[x.id()] = out_.tensor(x.type()));
    return results;
  }

  void add(const Node& node) {
    if (node.is(kCheck)) return require_at_run_time(node.get<SymInt>("holds"), out_);
    if (node.is(kIf)) return add_branch(node);
    if (node.is(kWhile)) return add_loop(node);
    if (node.is(kExternal)) return add_delegate_call(node);
    if (node.is(kItem)) {
      const int element = slot_of(node.inputs[0]);
      return out_.bind(node.get<SymInt>("symbol"),
                       out_.call("aten::_local_scalar_dense", {element, out_.add(int64_t{0})}));
    }
    const int result = call(node);
    slots_[node.outputs[0].id()] = result;
  }

  void add_delegate_call(const Node& node) {
    if (node.get<std::string>("backend") != executorch::kXnnpackBackend)
      fail("the custom op {} can only be called from a .rush", node.get<std::string>("kernel"));
    SlotNumbers arguments = slots_of(node.inputs);
    for (const int result : new_results(node)) arguments.push_back(result);
    out_.call_delegate(node.get<Shape>("integers")[0].value(), std::move(arguments));
  }

  void add_branch(const Node& node) {
    const SlotNumbers operands = slots_of(node.inputs);
    const SlotNumbers results = new_results(node);
    const auto add_arm = [&](const Graph& arm) {
      out_.enter_region();
      const SlotNumbers values = GraphAssembler(arm, out_).run(operands);
      for (size_t i = 0; i < results.size(); ++i) out_.copy(values[i], results[i]);
      out_.leave_region();
    };
    const int to_second = out_.jump_unless(out_.call(
        "executorch_prim::gt.Scalar",
        {out_.integer(node.get<SymInt>("condition")), out_.integer(0), out_.flag(false)}));
    add_arm(*node.regions[0]);
    const int to_end = out_.jump_unless(out_.flag(false));
    out_.land(to_second);
    add_arm(*node.regions[1]);
    out_.land(to_end);
  }

  // In the form that ExecuTorch gives its own: the body comes first, and the test last.
  void add_loop(const Node& node) {
    const std::optional<SymInt> trip_count = trip_count_of(node);
    if (!trip_count)
      fail("its runtime cannot run while_loop; write a .rush ({})", describe(*node.source));
    require_at_run_time(less(0, *trip_count), out_);
    const int length = out_.integer(*trip_count);
    SlotNumbers operands = slots_of(node.inputs);
    const SlotNumbers carried = new_results(node);
    for (size_t i = 0; i < carried.size(); ++i)
      out_.copy(std::exchange(operands[i], carried[i]), carried[i]);

    const int start = out_.here();
    out_.enter_region();
    overwrite_all(GraphAssembler(*node.regions[1], out_).run(operands), carried, node.outputs,
                  out_);
    out_.leave_region();
    const int count = out_.add(int64_t{0});
    out_.call("executorch_prim::add.Scalar", {count, out_.integer(1), count});
    out_.jump_unless(out_.call("executorch_prim::eq.Scalar", {count, length, out_.flag(false)}),
                     start);
    out_.close_loop(start);
    out_.call("executorch_prim::sub.Scalar", {count, length, count});
  }

  const Graph& graph_;
  Assembler& out_;
  std::vector<int> slots_;
};

}  // namespace

AssembledMethod assemble(const Method& method, const std::vector<State>& states,
                         Contents& contents) {
  AssembledMethod assembled = {method.name};
  Assembler out(assembled, contents);
  const Graph& graph = *method.graph;
  SlotNumbers inputs;
  for (const std::string& name : method.input_names)
    inputs.push_back(add_input(graph.inputs()[inputs.size()], name, out));
  const SlotNumbers arguments = inputs;
  for (const int state : method.states)
    inputs.push_back(out.state(states[state].name, states[state].initial));
  SlotNumbers updated = permuted(inputs, method.mutated_inputs);
  updated.insert(updated.end(), inputs.end() - std::ssize(method.states), inputs.end());

  SlotNumbers outputs = GraphAssembler(graph, out).run(inputs);
  const SlotNumbers updates(outputs.begin() + static_cast<ptrdiff_t>(method.result_count()),
                            outputs.end());
  outputs.resize(method.result_count());
  // Each result needs planned memory of its own.
  std::set<int> taken(inputs.begin(), inputs.end());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorSlot slot = out.tensor_at(outputs[i]);
    if (slot.buffer >= 0 && !slot.is_view && taken.insert(outputs[i]).second) continue;
    const int copy = out.tensor(graph.outputs()[i].type());
    out.copy(std::exchange(outputs[i], copy), copy);
  }
  overwrite_all(updates, updated, std::span(graph.outputs()).last(updates.size()), out);

  // As in ExecuTorch's own files, the inputs that a method writes to lead its outputs.
  assembled.outputs = permuted(inputs, method.mutated_inputs);
  add_structure(method.call_structure, arguments, outputs, out, assembled);
  out.plan_memory();
  return assembled;
}

}  // namespace rushlight::pte
