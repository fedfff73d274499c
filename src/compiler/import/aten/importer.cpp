#include "compiler/import/aten/importer.h"

#include <algorithm>
#include <utility>

#include "compiler/import/aten/inputs.h"
#include "compiler/import/aten/sharing.h"
#include "compiler/ops/elementwise.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// Which attributes are state is known only after translating every node. So a method is first
// translated with all of them as constants, and again if that shows writes to any. The same goes
// for the calls whose aliasing is observable.
class MethodImporter {
 public:
  explicit MethodImporter(const MethodSource& source)
      : source_(source), groups_(AttributeGroup::of(source.program)), states_(groups_.size(), -1) {}

  const Method& method() const { return method_; }
  const std::vector<Problem>& problems() const { return problems_; }

  void translate(const Module& module) {
    const size_t known_calls = observable_aliasing_.size();
    with_context(source_.origin, [&] { build(module); });
    is_stale_ = observable_aliasing_.size() > known_calls;
  }

  /// Makes a state of each group that the last translation wrote to.
  void declare_states(Module& module, bool share_state) {
    for (const size_t group : written_) {
      if (share_state) join_shared_states(module);
      if (states_[group] >= 0) continue;
      module.states.push_back({groups_[group].name(), groups_[group].initial_state()});
      set_state(group, module.states.size() - 1);
    }
  }

  void join_shared_states(const Module& module) {
    for (size_t state = 0; state < module.states.size(); ++state) {
      const std::string& name = module.states[state].name;
      const ConstantPtr& initial = module.states[state].initial;
      for (size_t group = 0; group < groups_.size(); ++group) {
        if (states_[group] >= 0 || !groups_[group].has_member(name)) continue;
        const ConstantPtr own = groups_[group].initial_state();
        if (own->dtype() != initial->dtype() || own->shape() != initial->shape()) {
          fail("{}: cannot share '{}': its dtype or shape differs between the methods",
               source_.origin, name);
        }
        set_state(group, state);
      }
    }
  }

  bool is_stale() const { return is_stale_; }

 private:
  void set_state(size_t group, size_t state) {
    states_[group] = static_cast<int>(state);
    is_stale_ = true;
  }

  void build(const Module& module) {
    const Program& program = source_.program;
    const auto graph = std::make_shared<rushlight::Graph>();
    method_ = {.name = source_.name, .graph = graph};
    for (const UserInput& input : program.inputs) method_.input_names.push_back(input.value_name);

    Translation translation = {source_.allows_custom_ops};
    translation.sharing.observable = observable_aliasing_;
    Scope scope(program.graph, *graph, translation);
    const std::vector<Item> inputs = bind_user_inputs(program, scope);
    std::vector<Alias*> states;
    std::vector<std::vector<Alias*>> constants(groups_.size());
    for (size_t group = 0; group < groups_.size(); ++group) {
      if (states_[group] < 0) {
        constants[group] = groups_[group].bind_constants(scope);
        continue;
      }
      const Constant& initial = *module.states[states_[group]].initial;
      const Type type = {initial.dtype(), {initial.shape().begin(), initial.shape().end()}};
      states.push_back(translation.aliases.fresh(graph->add_input(type)));
      groups_[group].bind_state(scope, *states.back());
      method_.states.push_back(states_[group]);
    }

    scope.translate_nodes();
    problems_ = translation.problems;
    if (problems_.empty()) graph->set_outputs(finish(scope, inputs, states));
    method_.call_structure = with_fixed_layouts(program, translation);
    observable_aliasing_.merge(calls_with_observable_aliasing(translation));
    written_.clear();
    for (size_t group = 0; group < groups_.size(); ++group) {
      if (std::ranges::any_of(constants[group], &Alias::was_written)) written_.push_back(group);
    }
  }

  Values finish(Scope& scope, const std::vector<Item>& inputs, const std::vector<Alias*>& states) {
    Values outputs;
    for (const std::string& name : source_.program.outputs) {
      const auto* tensor = std::get_if<Tensor>(&scope.lookup(name));
      if (tensor != nullptr && tensor->imaginary != nullptr) {
        fail("output {} is complex; expected a real tensor. Return torch.view_as_real of it",
             outputs.size());
      }
      outputs.push_back(scope.value_of(scope.lookup(name)));
    }
    apply_mutations(scope);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto* tensor = std::get_if<Tensor>(&inputs[i]);
      if (tensor == nullptr) continue;
      const Value contents = tensor->real->read();  // The caller sees it, written or not.
      if (!tensor->real->was_written()) continue;
      method_.mutated_inputs.push_back(static_cast<int>(i));
      outputs.push_back(reshape(contents, scope.target().inputs()[i].shape()));
    }
    for (Alias* state : states) outputs.push_back(state->read());
    return outputs;
  }

  // They take effect together, so all are read before any is written.
  void apply_mutations(Scope& scope) const {
    std::vector<std::pair<Alias*, Value>> writes;
    for (const auto& [input_name, output_name] : source_.program.mutations) {
      const auto* target = std::get_if<Tensor>(&scope.lookup(input_name));
      if (target == nullptr) fail("the file says that '{}', a number, is mutated", input_name);
      const Value old = scope.value_of(*target);
      const Value contents = scope.value_of(scope.lookup(output_name));
      writes.emplace_back(target->real, expand(cast(contents, old.dtype()), old.shape()));
    }
    for (const auto& [alias, contents] : writes) alias->write(contents);
  }

  const MethodSource& source_;
  std::vector<AttributeGroup> groups_;
  std::vector<int> states_;  // For each group, its position in Module::states or -1.
  std::vector<size_t> written_;
  std::set<const Node*> observable_aliasing_;
  std::vector<Problem> problems_;
  Method method_;
  bool is_stale_ = true;
};

// Gathers the nodes that could not be translated into one message.
class ProblemReport {
 public:
  void add(const std::string& origin, const std::vector<Problem>& problems) {
    if (problems.empty()) return;
    text_ +=
        fmt::format("{}{}: cannot compile {} {}:", text_.empty() ? "" : "\n", origin,
                    problems.size(), problems.size() == 1 ? "operator call" : "operator calls");
    // The same line in each of a hundred layers is one thing to fix, so it is listed once.
    const auto key_of = [](const Problem& problem) {
      const auto& [module, module_types, line] = problem.source;
      return fmt::format("{}\n{}\n{}", problem.target, problem.reason,
                         line.empty() ? module : line);
    };
    std::unordered_map<std::string, int> counts;
    for (const Problem& problem : problems) ++counts[key_of(problem)];
    for (const Problem& problem : problems) {
      const int count = std::exchange(counts[key_of(problem)], 0);
      if (count == 0) continue;
      text_ += fmt::format("\n  {} ({}{}): {}", problem.target, describe(problem.source),
                           count > 1 ? fmt::format(", and {} more like it", count - 1) : "",
                           problem.reason.empty() ? "unsupported operator" : problem.reason);
      has_unknown_op_ |= problem.reason.empty();
      if (std::ranges::count(targets_, problem.target) == 0) targets_.push_back(problem.target);
    }
  }

  void throw_if_any() const {
    if (text_.empty()) return;
    constexpr const char* kAdvice =
        "\nRewrite those lines with the operators in docs/operators.md. Given the ExportedProgram "
        "itself, rushlight.compile in Python also tries PyTorch's decompositions.";
    throw UnsupportedOpsError(has_unknown_op_ ? text_ + kAdvice : text_, targets_);
  }

 private:
  std::string text_;
  std::vector<std::string> targets_;
  bool has_unknown_op_ = false;
};

}  // namespace

Module import_module(std::span<const MethodSource> sources, bool share_state) {
  Module module;
  std::vector<MethodImporter> importers(sources.begin(), sources.end());
  while (std::ranges::any_of(importers, &MethodImporter::is_stale)) {
    ProblemReport report;
    for (size_t i = 0; i < importers.size(); ++i) {
      if (!importers[i].is_stale()) continue;
      importers[i].translate(module);
      importers[i].declare_states(module, share_state);
      // A problem may come from having taken state for a constant.
      if (!importers[i].is_stale()) report.add(sources[i].origin, importers[i].problems());
    }
    report.throw_if_any();
    if (!share_state) continue;
    for (MethodImporter& importer : importers) importer.join_shared_states(module);
  }
  for (const MethodImporter& importer : importers) module.methods.push_back(importer.method());
  return module;
}

}  // namespace rushlight::aten
