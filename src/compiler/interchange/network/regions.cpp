// Each task gets the lowest level that its operands allow: even for what stays in the graph, and
// odd for units. No path leaves a level and comes back to it, so each odd level can be one network.
#include "compiler/interchange/network/regions.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/control.h"
#include "compiler/ops/views.h"

namespace rushlight::network {
namespace {

// A node that stays, or else the unit that starts at it.
struct Task {
  const Node* node;
  const Unit* unit;
  int level = 0;

  Values operands() const {
    if (unit == nullptr) return node->inputs;
    Values values;
    for (const Source& input : unit->inputs) {
      if (input.value) values.push_back(input.value);
    }
    return values;
  }
  Values results() const { return unit != nullptr ? Values{unit->result} : node->outputs; }
};

// The tasks that the outputs need, in order.
std::vector<Task> schedule(const Graph& graph, const std::map<const Node*, const Unit*>& units) {
  std::vector<bool> is_needed(graph.value_count());
  std::vector<bool> comes_from_unit(graph.value_count());
  for (const Value output : graph.outputs()) is_needed[output.id()] = true;
  for (const auto& [node, unit] : units) comes_from_unit[unit->result.id()] = true;
  std::vector<Task> tasks;
  for (const Node& node : std::views::reverse(graph.nodes())) {
    const auto found = units.find(&node);
    const Task task = {&node, found != units.end() ? found->second : nullptr};
    const auto is_its_job = [&](Value x) {
      return is_needed[x.id()] && (task.unit != nullptr || !comes_from_unit[x.id()]);
    };
    if (!has_effect(node) && std::ranges::none_of(task.results(), is_its_job)) continue;
    for (const Value operand : task.operands()) is_needed[operand.id()] = true;
    tasks.push_back(task);
  }
  std::ranges::reverse(tasks);

  std::vector<int> levels(graph.value_count());
  int floor = 0;  // Whatever follows may use a size that has been read from data.
  for (Task& task : tasks) {
    task.level = floor;
    for (const Value x : task.operands()) task.level = std::max(task.level, levels[x.id()]);
    if (task.level % 2 != (task.unit != nullptr ? 1 : 0)) ++task.level;
    for (const Value result : task.results()) levels[result.id()] = task.level;
    if (task.node->is(kItem)) floor = task.level;
  }
  return tasks;
}

class Replacer {
 public:
  Replacer(const Graph& old, const RegionOptions& options, const Replace& replace, const Keep& keep)
      : old_(old),
        options_(options),
        replace_(replace),
        keep_(keep),
        copies_(old.value_count()),
        readers_(old.value_count()) {}

  GraphPtr run(const std::vector<Task>& tasks) {
    for (const Value input : old_.inputs()) copies_[input.id()] = graph_->add_input(input.type());
    for (const Value output : old_.outputs()) ++readers_[output.id()];
    std::map<int, std::vector<Task>> levels;
    for (const Task& task : tasks) {
      levels[task.level].push_back(task);
      for (const Value operand : task.operands()) ++readers_[operand.id()];
    }
    for (const auto& [level, members] : levels) {
      if (level % 2 == 1) {
        add_region(members);
      } else {
        for (const Task& task : members) add_node(*task.node);
      }
    }
    Values outputs = old_.outputs();
    for (Value& output : outputs) output = copies_[output.id()];
    graph_->set_outputs(std::move(outputs));
    return graph_;
  }

 private:
  void add_node(const Node& node) {
    Node copy = node;
    for (Value& input : copy.inputs) input = copies_[input.id()];
    keep_(node, copy);
    graph_->set_source(copy.source);
    const Values results = graph_->add(std::move(copy));
    for (size_t i = 0; i < results.size(); ++i) copies_[node.outputs[i].id()] = results[i];
  }

  void add_region(std::span<const Task> tasks) {
    std::map<int, int> inner_readers;
    std::vector<const Unit*> units;
    for (const Task& task : tasks) {
      units.push_back(task.unit);
      for (const Value operand : task.operands()) ++inner_readers[operand.id()];
    }
    Values outputs;
    for (const Unit* unit : units) {
      const int id = unit->result.id();
      if (readers_[id] > inner_readers[id]) outputs.push_back(unit->result);
    }
    const Region region = build(units, outputs, options_.build);
    if (tasks.size() > 1 && (region.inputs.size() + outputs.size() > options_.most_borders ||
                             (options_.accepts && !options_.accepts(region.network)))) {
      add_region(tasks.first(tasks.size() / 2));
      return add_region(tasks.subspan(tasks.size() / 2));
    }

    graph_->set_source(tasks[0].node->source);
    Values inputs;
    for (const Border& input : region.inputs) {
      inputs.push_back(input.value ? permute(copies_[input.value.id()], input.order)
                                   : constant(*graph_, input.constant));
    }
    const Values results = replace_(region.network, *graph_, inputs);
    for (size_t i = 0; i < outputs.size(); ++i)
      copies_[outputs[i].id()] = permute(results[i], inverse(region.outputs[i].order));
  }

  const Graph& old_;
  const RegionOptions& options_;
  const Replace& replace_;
  const Keep& keep_;
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  Values copies_;
  std::vector<int> readers_;
};

}  // namespace

GraphPtr replace_regions(const Graph& graph, const Units& units, const RegionOptions& options,
                         const Replace& replace, const Keep& keep) {
  std::map<const Node*, const Unit*> chosen;
  for (const Unit& unit : units.accepted) chosen[unit.node] = &unit;
  while (true) {
    const std::vector<Task> tasks = schedule(graph, chosen);
    std::set<int> worthwhile;
    for (const Task& task : tasks) {
      if (task.unit != nullptr && options.is_worthwhile(*task.unit)) worthwhile.insert(task.level);
    }
    const size_t count = chosen.size();
    for (const Task& task : tasks) {
      if (task.unit != nullptr && !worthwhile.contains(task.level)) chosen.erase(task.node);
    }
    if (chosen.size() == count) return Replacer(graph, options, replace, keep).run(tasks);
  }
}

}  // namespace rushlight::network
