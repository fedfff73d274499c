#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "compiler/ops/control.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/views.h"
#include "compiler/partition/assign.h"
#include "compiler/partition/phases.h"

namespace rushlight {
namespace {

// Whether the node can fail a call, by an index out of bounds, a division by zero or a check.
bool can_fail(const Node& node) {
  if (node.is(kMap)) {
    return std::ranges::any_of(node.get<Expression>("expression"), [](const Term& term) {
      using enum ScalarOp;
      return !is_float(term.dtype) && (term.op == kDiv || term.op == kFloorDivide ||
                                       term.op == kRemainder || term.op == kFmod);
    });
  }
  return node.outputs.empty() || node.is(kTake) || node.is(kGather) || node.is(kScatter) ||
         node.is(kDequantizingTake);
}

class Scheduler {
 public:
  Scheduler(const Graph& graph, const Assignment& assignment, Sides& sides)
      : old_(graph),
        assignment_(assignment),
        sides_(sides),
        roots_(roots_of(graph)),
        origins_(graph.value_count()) {}

  GraphPtr run(const Boundary& boundary) {
    for (size_t i = 0; i < boundary.inputs.size(); ++i) {
      const Value input = old_.inputs()[i];
      make(define(input, boundary.inputs[i]), graph_->add_input(input.type()));
    }
    for (const Value output : std::span(old_.outputs()).last(boundary.persistent_outputs))
      mark_persistent(output);
    for (const Node& node : old_.nodes()) plan(node);
    std::vector<int> outputs;
    outputs.reserve(boundary.outputs.size());
    for (size_t i = 0; i < boundary.outputs.size(); ++i)
      outputs.push_back(locate_output(old_.outputs()[i], boundary.outputs[i]));

    for (const Task& task : phases_.tasks() | std::views::join) emit(task);
    graph_->set_outputs(values_of(outputs));
    return graph_;
  }

 private:
  // A value of the new graph, before it has been made.
  struct Copy {
    Side side;
    Value made;
  };

  // The copies of a value of the old graph.
  struct Origin {
    std::array<int, 2> copies = {-1, -1};  // By side.
    Side home = Side::kHost;
    int fence = 0;
    bool is_persistent = false;
  };

  int& copy_of(Value value, Side side) {
    return origins_[value.id()].copies[static_cast<size_t>(side)];
  }

  // An update may be made in place, and so may those before it.
  void mark_persistent(Value value) {
    for (value = roots_[value.id()]; !std::exchange(origins_[value.id()].is_persistent, true);) {
      const Node* node = value.node();
      if (node != nullptr && node->op->updates_first_operand) value = roots_[node->inputs[0].id()];
    }
  }

  int new_copy(Side side) {
    copies_.push_back({side});
    return static_cast<int>(copies_.size()) - 1;
  }

  int define(Value value, Side side) {
    origins_[value.id()].home = side;
    return copy_of(value, side) = new_copy(side);
  }

  // The transfer's task has the node that computes `value`, which is null for an input.
  int transfer(Value value, int from) {
    const int to = new_copy(copies_[from].side == Side::kHost ? Side::kDevice : Side::kHost);
    phases_.hoist({value.node(), Side::kDevice, {from}, {to}});
    return to;
  }

  // Returns the copy of a value on `side`. A view is made on its reader's side, unless the device
  // computed its base. So a broadcast is never uploaded, and only the slice that is needed is
  // downloaded.
  int locate(Value value, Side side) {
    const Value root = roots_[value.id()];
    const Side viewer = origins_[root.id()].home == Side::kDevice ? Side::kDevice : side;
    Values views;
    Value base = value;
    for (; base != root && copy_of(base, viewer) < 0; base = base.node()->inputs[0])
      views.push_back(base);
    if (copy_of(base, viewer) < 0 && base.made_by(kConstant) != nullptr) {
      phases_.hoist({base.node(), Side::kHost, {}, {copy_of(base, viewer) = new_copy(viewer)}});
    } else if (copy_of(base, viewer) < 0) {
      copy_of(base, viewer) = transfer(base, copy_of(base, Side::kHost));
    }
    for (const Value view : std::views::reverse(views)) {
      const int operand = copy_of(view.node()->inputs[0], viewer);
      phases_.hoist({view.node(), viewer, {operand}, {copy_of(view, viewer) = new_copy(viewer)}},
                    origins_[view.id()].fence);
    }
    if (copy_of(value, side) < 0) copy_of(value, side) = transfer(value, copy_of(value, viewer));
    return copy_of(value, side);
  }

  int locate_output(Value value, std::optional<Side> wanted) {
    const Side home = origins_[roots_[value.id()].id()].home;
    if (assignment_.weighs_transfers || home == Side::kDevice)
      return locate(value, wanted.value_or(home));
    // When everything is offloaded, the device also makes the outputs that copy an input or a
    // constant.
    const int on_device = locate(value, Side::kDevice);
    return wanted == Side::kHost ? transfer(value, on_device) : on_device;
  }

  void plan(const Node& node) {
    if (node.is(kConstant) || node.op->view != nullptr) {
      origins_[node.outputs[0].id()].fence = phases_.fence();
      return;
    }
    const Side side = assignment_.side_of(node);
    Task task = {&node, executor_of(node, side), {}, {}, is_fence(node)};
    for (const Value input : node.inputs) task.inputs.push_back(locate(input, side));
    for (const Value output : node.outputs) task.outputs.push_back(define(output, side));
    const bool is_persistent_write =
        std::ranges::any_of(node.outputs, [&](Value x) { return origins_[x.id()].is_persistent; });
    const int phase = phases_.add(std::move(task), is_persistent_write ? last_fallible_ : 0);
    if (can_fail(node)) last_fallible_ = std::max(last_fallible_, phase);
  }

  Values values_of(const std::vector<int>& copies) const {
    Values values;
    for (const int copy : copies) values.push_back(copies_[copy].made);
    return values;
  }

  void make(int copy, Value value) {
    copies_[copy].made = value;
    if (copies_[copy].side == Side::kDevice) sides_.put_on_device(value);
  }

  GraphPtr schedule_region(const Node& node, const Graph& region) {
    const Side side = assignment_.side_of(node);
    const bool is_condition = node.is(kWhile) && &region == node.regions[0].get();
    const Boundary boundary = {
        std::vector(region.inputs().size(), side),
        std::vector(region.outputs().size(), std::optional(is_condition ? Side::kHost : side))};
    return schedule(region, boundary, assignment_, sides_);
  }

  void emit(const Task& task) {
    if (task.node != nullptr) graph_->set_source(task.node->source);
    const bool is_transfer = !task.inputs.empty() && !task.outputs.empty() &&
                             copies_[task.inputs[0]].side != copies_[task.outputs[0]].side;
    if (is_transfer) return make(task.outputs[0], graph_->add(kTransfer, values_of(task.inputs)));
    Node node = {task.node->op, values_of(task.inputs), task.node->attributes};
    for (const GraphPtr& region : task.node->regions)
      node.regions.push_back(schedule_region(*task.node, *region));
    const Values& results = graph_->add(std::move(node));
    for (size_t i = 0; i < results.size(); ++i) make(task.outputs[i], results[i]);
    if (const auto reason = assignment_.reasons.find(task.node);
        reason != assignment_.reasons.end())
      sides_.set_reason(graph_->nodes().back(), reason->second);
  }

  const Graph& old_;
  const Assignment& assignment_;
  Sides& sides_;
  Values roots_;
  std::vector<Origin> origins_;
  std::vector<Copy> copies_;
  Phases phases_;
  // The latest phase with a node that can fail. No persistent value may be written before it.
  int last_fallible_ = 0;
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
};

}  // namespace

GraphPtr schedule(const Graph& graph, const Boundary& boundary, const Assignment& assignment,
                  Sides& sides) {
  return Scheduler(graph, assignment, sides).run(boundary);
}

}  // namespace rushlight
