#include "compiler/passes/verify_graph.h"

#include <algorithm>
#include <stdexcept>
#include <unordered_set>

#include "compiler/ir/op_def.h"
#include "compiler/ops/control.h"
#include "support/error.h"

namespace rushlight {
namespace {

class Verifier {
 public:
  // A region gets a copy of its parent, so what it defines ends with it.
  void run(const Graph& graph) {
    std::vector<bool> defined(graph.value_count());
    const auto expect_defined = [&](const Values& values) {
      for (const Value value : values) {
        expect(value && &value.graph() == &graph && defined[value.id()], "a value is not defined");
      }
    };
    for (const Value input : graph.inputs()) {
      defined[input.id()] = true;
      for (const SymInt& size : input.shape()) {
        if (is_top_level_ && size.as_symbol() != nullptr) define(size);
        expect_bound(size);
      }
    }
    is_top_level_ = false;
    for (const Node& node : graph.nodes()) {
      current_ = &node;
      expect_defined(node.inputs);
      check(node);
      for (const Value output : node.outputs) defined[output.id()] = true;
    }
    current_ = nullptr;
    expect_defined(graph.outputs());
  }

 private:
  void check(const Node& node) {
    if (node.is(kItem)) define(node.get<SymInt>("symbol"));
    for (const SymInt& integer : KernelArguments(node).integers) expect_bound(integer);
    for (const GraphPtr& region : node.regions) Verifier(*this).run(*region);

    Inference rules(node);
    expect(std::ranges::equal(infer_types(node, rules), node.outputs, {}, {}, &Value::type),
           "its results are not of the inferred types");
    for (const Condition& condition : rules.conditions()) {
      expect(checked_.contains(condition.holds), "nothing checks that " + to_string(condition));
    }
    if (node.is(kCheck)) checked_.insert(node.get<SymInt>("holds"));
  }

  void define(const SymInt& symbol) {
    expect(symbols_.insert(symbol.as_symbol()->name).second, "a symbol is bound twice");
  }

  void expect_bound(const SymInt& value) const {
    if (value.is_constant()) return;
    substitute(value, [&](const Symbol& symbol) {
      expect(symbols_.contains(symbol.name), symbol.name + " is not bound");
      return std::nullopt;
    });
  }

  void expect(bool holds, const std::string& problem) const {
    if (holds) return;
    const std::string_view place = current_ != nullptr ? current_->op->name : "its boundary";
    throw std::logic_error(fmt::format("invalid graph at {}: {}", place, problem));
  }

  std::unordered_set<std::string> symbols_;
  std::unordered_set<SymInt> checked_;
  const Node* current_ = nullptr;
  bool is_top_level_ = true;
};

}  // namespace

void verify(const Graph& graph) { Verifier().run(graph); }

}  // namespace rushlight
