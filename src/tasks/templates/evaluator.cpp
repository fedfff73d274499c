#include "tasks/templates/evaluator.h"

#include <algorithm>

#include "support/error.h"
#include "tasks/templates/builtins.h"
#include "tasks/templates/objects.h"
#include "tasks/templates/operators.h"
#include "tasks/templates/printing.h"

namespace rushlight::tasks::jinja {
namespace {

using Kind = Node::Kind;
using Nodes = std::span<const Node>;
using ScopePointer = std::shared_ptr<Scope>;

// How a statement ended.
enum class Flow : uint8_t { kNormal, kBreak, kContinue };

// Pays for a node, and counts its depth while it is evaluated.
class Nesting {
 public:
  explicit Nesting(int& depth) : depth_(depth) {
    spend();
    if (depth_ == kMaxEvaluationDepth) fail("it recurses more than {} deep", kMaxEvaluationDepth);
    ++depth_;
  }
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

// Adds a list's items as `*` does, or a dict's as `**` does.
void spread(const Value& given, bool is_keywords, Arguments& arguments, Charge& memory) {
  const Value all = given.iterated();
  spend(all.length());
  memory.grow(all.length() * 2 * sizeof(Value));
  for (size_t i = 0; i < all.length(); ++i) {
    if (is_keywords) {
      arguments.keywords.emplace_back(all.items()[i].view(), all.values()[i]);
    } else {
      arguments.positional.push_back(all.items()[i]);
    }
  }
}

class Evaluator {
 public:
  explicit Evaluator(const Value& variables) : variables_(variables) {}
  ~Evaluator() { namespaces_->clear(); }

  // What a statement writes, in a scope of its own.
  Text capture(const Node& body, const ScopePointer& outer) {
    Text out;
    if (execute(body, std::make_shared<Scope>(outer), out) != Flow::kNormal)
      fail("leaving a loop from a macro or a block of `set` is not supported");
    return out;
  }

  Value call_macro(const Node& macro, const ScopePointer& outer, const Arguments& arguments);

 private:
  Flow execute(const Node& node, const ScopePointer& scope, Text& out);
  Flow execute_for(const Node& node, const ScopePointer& scope, Text& out);
  void assign(const Node& target, const Value& value, const ScopePointer& scope);

  Value evaluate(const Node& node, const ScopePointer& scope);
  Value evaluate_call(const Node& node, const ScopePointer& scope);
  Value evaluate_operands(const Node& node, const ScopePointer& scope);
  Value look_up(std::string_view name, const Scope& scope) const;
  Value make_macro(const Node& node, const ScopePointer& scope);

  const Value& variables_;
  std::shared_ptr<Namespaces> namespaces_ = std::make_shared<Namespaces>();
  int depth_ = 0;
};

class Macro final : public Object {
 public:
  Macro(Evaluator& evaluator, const Node& node, const ScopePointer& scope)
      : evaluator_(evaluator), node_(node), scope_(scope) {}

  bool is_callable() const override { return true; }
  Value call(const Arguments& arguments) override {
    const ScopePointer scope = scope_.lock();
    if (!scope) fail("calling a macro outside the block that defines it is not supported");
    return evaluator_.call_macro(node_, scope, arguments);
  }

 private:
  Evaluator& evaluator_;
  const Node& node_;
  std::weak_ptr<Scope> scope_;  // Weak, because the scope holds the macro.
};

Flow Evaluator::execute(const Node& node, const ScopePointer& scope, Text& out) {
  const Nesting nesting(depth_);
  const Nodes parts = node.children;
  switch (node.kind) {
    case Kind::kBlock:
      for (const Node& part : parts) {
        if (const Flow flow = execute(part, scope, out); flow != Flow::kNormal) return flow;
      }
      break;
    case Kind::kIf:
      for (size_t i = 0; i < parts.size(); i += 2) {
        if (i + 1 == parts.size()) return execute(parts[i], scope, out);
        if (evaluate(parts[i], scope).is_true()) return execute(parts[i + 1], scope, out);
      }
      break;
    case Kind::kScope: return execute(parts[0], std::make_shared<Scope>(scope), out);
    case Kind::kFor: return execute_for(node, scope, out);
    case Kind::kSet: assign(parts[0], evaluate(parts[1], scope), scope); break;
    case Kind::kBreak: return Flow::kBreak;
    case Kind::kContinue: return Flow::kContinue;
    default: print(evaluate(node, scope), out);
  }
  return Flow::kNormal;
}

Flow Evaluator::execute_for(const Node& node, const ScopePointer& scope, Text& out) {
  const Node& target = node.children[0];
  const Node& test = node.children[2];
  const auto scope_for = [&](const Value& item) {
    ScopePointer inner = std::make_shared<Scope>(scope);
    assign(target, item, inner);
    return inner;
  };
  const auto passes = [&](const Value& item) {
    return evaluate(test, test.kind == Kind::kConstant ? scope : scope_for(item)).is_true();
  };
  const auto loop = std::make_shared<Loop>(evaluate(node.children[1], scope).iterated(), passes);
  const auto finish = [](Loop* ended) { ended->finish(); };
  const std::unique_ptr<Loop, decltype(finish)> finisher(loop.get(), finish);
  // As in Jinja, `else` runs unless the body has once run to its end.
  bool has_run = false;
  while (const Value* item = loop->advance()) {
    const ScopePointer inner = scope_for(*item);
    inner->set("loop", Value::of_object(loop));
    const Flow flow = execute(node.children[3], inner, out);
    if (flow == Flow::kBreak) break;
    has_run |= flow == Flow::kNormal;
  }
  return has_run ? Flow::kNormal : execute(node.children[4], std::make_shared<Scope>(scope), out);
}

void Evaluator::assign(const Node& target, const Value& value, const ScopePointer& scope) {
  const Nesting nesting(depth_);
  if (target.kind == Kind::kName) return scope->set(target.name, value);
  if (target.kind == Kind::kAttribute)
    return evaluate(target.children[0], scope).object().assign(target.name, value);
  if (target.kind != Kind::kTuple) fail("expected a name to assign to");
  const Value parts = value.iterated();
  if (parts.length() != target.children.size())
    fail("expected {} values to unpack, found {}", target.children.size(), parts.length());
  for (size_t i = 0; i < parts.length(); ++i) assign(target.children[i], parts.items()[i], scope);
}

Value Evaluator::look_up(std::string_view name, const Scope& scope) const {
  if (const Value* found = scope.find(name)) return *found;
  if (const Value* found = variables_.find(name)) return *found;
  return name == "namespace" ? Value::of_object(namespaces_) : function_named(name);
}

Value Evaluator::make_macro(const Node& node, const ScopePointer& scope) {
  return Value::of_object(std::make_shared<Macro>(*this, node, scope));
}

Value Evaluator::call_macro(const Node& macro, const ScopePointer& outer,
                            const Arguments& arguments) {
  const Nodes declared = Nodes(macro.children).subspan(1);
  std::vector<Parameter> parameters;
  for (const Node& parameter : declared) parameters.push_back({parameter.name});
  Values bound(declared.size());
  arguments.bind(parameters, bound);
  const auto scope = std::make_shared<Scope>(outer);
  for (size_t i = 0; i < declared.size(); ++i) scope->set(declared[i].name, bound[i]);
  for (const Node& parameter : declared.subspan(arguments.positional.size())) {
    spend(arguments.keywords.size());
    const auto names_it = [&](const auto& keyword) { return keyword.first == parameter.name; };
    if (!parameter.children.empty() && std::ranges::none_of(arguments.keywords, names_it))
      scope->set(parameter.name, evaluate(parameter.children[0], scope));
  }
  return Value::of_text(capture(macro.children[0], scope));
}

Value Evaluator::evaluate(const Node& node, const ScopePointer& scope) {
  const Nesting nesting(depth_);
  const Nodes parts = node.children;
  switch (node.kind) {
    case Kind::kConstant: return node.constant;
    case Kind::kName: return look_up(node.name, *scope);
    case Kind::kAttribute: return attribute_of(evaluate(parts[0], scope), node.name);
    case Kind::kNot: return Value::of_boolean(!evaluate(parts[0], scope).is_true());
    case Kind::kAnd:
    case Kind::kOr: {
      const Value left = evaluate(parts[0], scope);
      return left.is_true() == (node.kind == Kind::kOr) ? left : evaluate(parts[1], scope);
    }
    case Kind::kChoose: {
      const size_t chosen = evaluate(parts[0], scope).is_true() ? 1 : 2;
      return chosen < parts.size() ? evaluate(parts[chosen], scope) : Value();
    }
    case Kind::kCall:
    case Kind::kFilter:
    case Kind::kTest: return evaluate_call(node, scope);
    case Kind::kMacro: return make_macro(node, scope);
    case Kind::kCapture: return Value::of_text(capture(parts[0], scope));
    case Kind::kUnsupported: fail("{} is not supported", node.name);
    default: return evaluate_operands(node, scope);
  }
}

Value Evaluator::evaluate_call(const Node& node, const ScopePointer& scope) {
  const Value subject = evaluate(node.children[0], scope);
  Charge memory(node.children.size() * 2 * sizeof(Value));
  Values spread_values;  // They hold the names of their keywords.
  Arguments arguments;
  for (const Node& part : Nodes(node.children).subspan(1)) {
    if (part.kind == Kind::kKeyword && !part.children.empty()) {
      arguments.keywords.emplace_back(part.name, evaluate(part.children[0], scope));
    } else if (part.kind == Kind::kSpread) {
      spread(spread_values.emplace_back(evaluate(part.children[0], scope)), part.name == "**",
             arguments, memory);
    } else {
      arguments.positional.push_back(evaluate(part, scope));
    }
  }
  if (node.kind == Kind::kFilter) return apply_filter(node.name, subject, arguments);
  if (node.kind == Kind::kTest)
    return Value::of_boolean(passes_test(node.name, subject, arguments));
  if (!subject.is(Value::Kind::kObject))
    fail("cannot call '{}', which is {}", node.children[0].name, subject.description());
  return subject.object().call(arguments);
}

// For the kinds that need the values of all their children.
Value Evaluator::evaluate_operands(const Node& node, const ScopePointer& scope) {
  if (node.kind >= Kind::kKeyword) fail("expected an expression");
  const Charge memory(node.children.size() * sizeof(Value));
  Values values;
  values.reserve(node.children.size());
  for (const Node& part : node.children) values.push_back(evaluate(part, scope));
  switch (node.kind) {
    case Kind::kItem: return item_of(values[0], values[1]);
    case Kind::kSlice: return slice_of(values[0], values[1], values[2], values[3]);
    case Kind::kOperator: return operate(node.name, values[0], values[1]);
    case Kind::kConcat: return joined(values, Text());
    case Kind::kDict: return Value::of_members(values);
    case Kind::kTuple: return Value::of_items(std::move(values), Value::Kind::kTuple);
    default: return Value::of_items(std::move(values));
  }
}

}  // namespace

Traced render(const Node& tree, const Value& variables, size_t max_steps) {
  Budget budget(max_steps);
  return Evaluator(variables).capture(tree, nullptr).release();
}

}  // namespace rushlight::tasks::jinja
