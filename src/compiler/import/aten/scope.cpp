#include "compiler/import/aten/scope.h"

#include <algorithm>
#include <stdexcept>

#include "compiler/import/aten/autocast.h"
#include "compiler/import/aten/op_table.h"
#include "compiler/import/aten/sharing.h"
#include "compiler/ops/control.h"
#include "compiler/ops/elementwise.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// What layout and memory planning assume of a size that depends on data.
constexpr int64_t kGuessedSize = 64;

void collect_names(const Argument& argument, std::vector<std::string>& names) {
  if (const auto* list = std::get_if<std::vector<Argument>>(&argument.value)) {
    for (const Argument& item : *list) collect_names(item, names);
  } else {
    const auto* reference = std::get_if<Reference>(&argument.value);
    names.push_back(reference != nullptr ? reference->name : "");
  }
}

// A node that is skipped may still hold graphs with ops that the user should hear of.
void report_unknown_ops(const Node& node, Translation& translation) {
  if (find_op(node, translation, true).op == nullptr)
    translation.problems.push_back({node.target, "", node.source});
  for (const NamedArgument& input : node.inputs) {
    const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&input.argument.value);
    if (graph == nullptr) continue;
    for (const Node& inner : (*graph)->nodes) report_unknown_ops(inner, translation);
  }
}

}  // namespace

std::vector<std::string> names_in(const Argument& argument) {
  std::vector<std::string> names;
  collect_names(argument, names);
  return names;
}

std::vector<std::string> output_names(const Node& node) {
  std::vector<std::string> names;
  for (const Argument& output : node.outputs) collect_names(output, names);
  return names;
}

std::vector<std::string> input_names(const Node& node) {
  std::vector<std::string> names;
  for (const NamedArgument& input : node.inputs) collect_names(input.argument, names);
  return names;
}

void Scope::translate_nodes() {
  for (const Node& node : source_.nodes) {
    if (*target_.source() != node.source) {
      target_.set_source(std::make_shared<SourceLocation>(node.source));
    }
    for (const std::string& name : output_names(node)) bind(name, {});
    const size_t known_problems = translation_.problems.size();
    const auto report = [&](const char* problem) {
      // A failure inside a nested graph has been reported already.
      if (translation_.problems.size() == known_problems)
        translation_.problems.push_back({node.target, problem, node.source});
    };
    // Rows leave to checked accessors what PyTorch has made sure of, unless the file is damaged.
    try {
      translate(node);
    } catch (const Error& error) {
      report(error.what());
    } catch (const std::out_of_range&) {
      report("the file is damaged: an argument has too few dimensions or items");
    } catch (const std::bad_variant_access&) {
      report("the file is damaged: an argument is of the wrong kind");
    } catch (const std::bad_optional_access&) {
      report("the file is damaged: an argument is missing");
    }
  }
}

void Scope::translate(const Node& node) {
  const bool is_skipped = std::ranges::any_of(
      node.inputs, [&](const NamedArgument& input) { return reads_failed_result(input.argument); });
  if (is_skipped || find_op(node, translation_, true).op == nullptr) {
    report_unknown_ops(node, translation_);
    return;
  }
  std::optional<Scope> autocast = with_autocast_arguments(*this, node);
  const std::vector<Item> results = invoke(autocast ? *autocast : *this, node);
  record_aliasing(*this, node, results);
  const std::vector<std::string> names = output_names(node);
  for (size_t i = 0; i < results.size(); ++i) bind(names[i], results[i]);
}

bool Scope::reads_failed_result(const Argument& argument) const {
  if (translation_.problems.empty()) return false;
  return std::ranges::any_of(names_in(argument), [&](const std::string& name) {
    return !name.empty() && std::holds_alternative<std::monostate>(lookup(name));
  });
}

const Item& Scope::lookup(const std::string& name) const {
  const auto found = items_.find(name);
  if (found == items_.end()) fail("the graph reads '{}' before defining it", name);
  return found->second;
}

const TensorMeta& Scope::meta_of(const std::string& name) const {
  const auto found = source_.tensors.find(name);
  if (found == source_.tensors.end()) fail("the file does not describe tensor '{}'", name);
  return found->second;
}

Item Scope::item_of(const Argument& argument) const {
  const auto& value = argument.value;
  if (const auto* reference = std::get_if<Reference>(&value)) return lookup(reference->name);
  if (const auto* flag = std::get_if<bool>(&value)) return SymBool{*flag};
  if (const auto* integer = std::get_if<int64_t>(&value)) return SymInt(*integer);
  if (const auto* real = std::get_if<double>(&value)) {
    return Real{full(target_, DType::kF64, {}, *real)};
  }
  fail("expected a tensor or a number among its arguments");
}

Value Scope::value_of(const Item& item) const {
  if (const auto* tensor = std::get_if<Tensor>(&item)) {
    if (tensor->imaginary != nullptr) fail("expected a real tensor, found a complex one");
    return tensor->real->read();
  }
  if (const auto* real = std::get_if<Real>(&item)) return real->value;
  if (const auto* boolean = std::get_if<SymBool>(&item))
    return full(target_, DType::kBool, {}, boolean->holds);
  if (const auto* integer = std::get_if<SymInt>(&item))
    return full(target_, DType::kI64, {}, *integer);
  fail("it reads the result of an op that could not be translated");
}

SymInt Scope::read_integer(Value x, Range range) const {
  if (x.dtype() == DType::kBool) range = {0, 1};
  if (range.min == range.max) return range.min;
  const ConstantPtr known = constant_of(x);
  if (known != nullptr && uniform_value(*known)) return uniform_value(*known)->integer();

  const int stage = ++translation_.data_symbol_count;
  const SymInt symbol(Symbol{fmt::format("u{}", stage), range,
                             std::clamp(kGuessedSize, range.min, range.max), stage});
  target_.add(rushlight::Node{&kItem, {reshape(x, {})}, {symbol}});
  return symbol;
}

}  // namespace rushlight::aten
