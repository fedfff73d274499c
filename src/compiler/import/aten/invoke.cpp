#include <algorithm>

#include "compiler/import/aten/call.h"
#include "compiler/import/aten/formula.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

bool is_complex(const Scope& scope, const Argument& argument) {
  if (const auto* list = std::get_if<std::vector<Argument>>(&argument.value)) {
    return std::ranges::any_of(*list,
                               [&](const Argument& item) { return is_complex(scope, item); });
  }
  if (const auto* reference = std::get_if<Reference>(&argument.value)) {
    const auto meta = scope.source().tensors.find(reference->name);
    return meta != scope.source().tensors.end() && supported_dtype(meta->second).is_complex;
  }
  return std::holds_alternative<std::complex<double>>(argument.value);
}

bool gives_complex(const Scope& scope, const Node& node) {
  return std::ranges::any_of(node.outputs, [&](const Argument& x) { return is_complex(scope, x); });
}

bool takes_complex(const Scope& scope, const Node& node) {
  return std::ranges::any_of(node.inputs,
                             [&](const NamedArgument& x) { return is_complex(scope, x.argument); });
}

// Joins what a row gave for the real parts with what it gives for the imaginary ones.
void add_imaginary_parts(Outputs& outputs, const Outputs& imaginary) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (const auto* real = std::get_if<Value>(&outputs[i])) {
      outputs[i] = Complex{*real, std::get<Value>(imaginary.at(i))};
    }
  }
}

Item to_item(const Call& call, const Output& output, Variant variant) {
  AliasPool& aliases = call.scope().translation().aliases;
  if (const auto* value = std::get_if<Value>(&output)) return Tensor{aliases.fresh(*value)};
  if (const auto* parts = std::get_if<Complex>(&output)) {
    return Tensor{aliases.fresh(parts->real), aliases.fresh(parts->imaginary)};
  }
  const auto* view = std::get_if<View>(&output);
  if (view == nullptr) return std::get<Item>(output);
  const auto derive = [&](Alias* base) -> Alias* {
    if (base == nullptr) return nullptr;
    return variant == Variant::kCopy ? aliases.fresh(view->read(base->read()))
                                     : aliases.view_of(*base, *view);
  };
  return Tensor{derive(call.self_item().real), derive(call.self_item().imaginary)};
}

void assign(const Tensor& target, const Tensor& source) {
  if ((target.imaginary == nullptr) != (source.imaginary == nullptr)) {
    fail("cannot write between real and complex tensors");
  }
  target.real->assign(source.real->read());
  if (target.imaginary != nullptr) target.imaginary->assign(source.imaginary->read());
}

// A second line of defence: a wrong translation is refused, not compiled.
void check_against_meta(const Tensor& tensor, const TensorMeta& meta) {
  const Value value = tensor.real->read();
  const auto agrees = [](const SymInt& size, const RecordedSize& recorded) {
    return size.stage() > 0 || !recorded.hint || size.example() == *recorded.hint;
  };
  if (supported_dtype(meta) == ScalarType{value.dtype(), tensor.imaginary != nullptr} &&
      std::ranges::equal(value.shape(), meta.sizes, agrees)) {
    for (int dim = 0; meta.is_enforced && dim < value.rank(); ++dim) {
      const SymInt fixed = meta.sizes[dim].hint.value();
      value.graph().require({equal(value.size(dim), fixed),
                             "the model fixes a size at {}, which these inputs would make {}",
                             {fixed, value.size(dim)}});
    }
    return;
  }
  fail(
      "with these arguments it is not supported: PyTorch recorded a result of {}{}, and the "
      "translation gives {}",
      meta.dtype_name, to_string(example_layout(meta).sizes), to_string(value.type()));
}

}  // namespace

std::vector<Item> invoke(Scope& scope, const Node& node) {
  const bool has_complex_result = gives_complex(scope, node);
  const bool is_complex_call = has_complex_result || takes_complex(scope, node);
  const OpMatch match = find_op(node, scope.translation(), is_complex_call);
  if (match.op == nullptr) fail("it is supported for complex tensors only");
  const OpRow& row = match.op->row;
  const bool runs_twice = is_complex_call && row.on_complex == OnComplex::kEachPart;
  if ((is_complex_call && row.on_complex == OnComplex::kRefuse) ||
      (runs_twice && !has_complex_result)) {
    fail("it is not supported for complex tensors");
  }

  Call call(scope, node, match);
  Outputs outputs = row.translate(call);
  if (runs_twice) {
    Call second(scope, node, match, Part::kImaginary);
    add_imaginary_parts(outputs, row.translate(second));
  }
  const std::vector<std::string> names = output_names(node);
  if (outputs.size() > names.size() ||
      !std::all_of(names.begin() + std::ssize(outputs), names.end(),
                   std::mem_fn(&std::string::empty))) {
    fail("expected {} results, found {}", outputs.size(), names.size());
  }

  std::vector<Item> items;
  for (size_t i = 0; i < outputs.size(); ++i) {
    Item& item = items.emplace_back(to_item(call, outputs[i], match.variant));
    auto* tensor = std::get_if<Tensor>(&item);
    if (tensor == nullptr || names[i].empty()) continue;
    // An in-place view, such as squeeze_, changes no elements.
    const bool writes_self =
        match.variant == Variant::kInPlace && !std::holds_alternative<View>(outputs[i]);
    if (writes_self || match.variant == Variant::kOut) {
      const Tensor& target = writes_self ? call.self_item() : call.tensor_item("out");
      assign(target, *tensor);
      *tensor = target;
    }
    check_against_meta(*tensor, scope.meta_of(names[i]));
  }
  return items;
}

}  // namespace rushlight::aten
