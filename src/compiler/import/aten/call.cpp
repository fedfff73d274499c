#include "compiler/import/aten/call.h"

#include <algorithm>

#include "compiler/import/aten/formula.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

[[noreturn]] void wrong_kind(std::string_view name, std::string_view expected) {
  fail("expected argument '{}' to be {}", name, expected);
}

double real_of(const Scope& scope, const Argument& argument, std::string_view name) {
  if (const auto* literal = std::get_if<double>(&argument.value)) return *literal;
  const ConstantPtr known = constant_of(cast(scope.value_of(scope.item_of(argument)), DType::kF64));
  if (known == nullptr || !uniform_value(*known))
    wrong_kind(name, "a number known at compile time");
  return uniform_value(*known)->real();
}

int64_t known_value(const SymInt& value, std::string_view name) {
  if (value.is_constant()) return value.value();
  fail(
      "argument '{}' decides the shape of the result, so it must be the same on every call, but it "
      "is {}",
      name, to_string(value));
}

// Arguments that say where the elements are, and so serve for both parts of a complex tensor.
bool selects_elements(std::string_view name) {
  return name == "index" || name == "indices" || name == "mask";
}

// In torch.result_type, an operand of lower priority counts only if it is of a higher category.
enum class Priority : uint8_t { kNumber, kRankZero, kTensor };

int category(DType dtype) { return is_float(dtype) ? 2 : dtype == DType::kBool ? 0 : 1; }

}  // namespace

DType promote_types(DType a, DType b) {
  // DType is in order of promotion, but for two pairs in which neither holds the other.
  const auto [low, high] = std::minmax(a, b);
  if (low == DType::kU8 && high == DType::kI8) return DType::kI16;
  if (low == DType::kF16 && high == DType::kBF16) return DType::kF32;
  return high;
}

int wrap_dim(int64_t dim, int rank) {
  const int count = std::max(rank, 1);
  if (dim < -count || dim >= count) {
    fail("expected a dimension from {} to {}, found {}", -count, count - 1, dim);
  }
  return static_cast<int>(dim < 0 ? dim + count : dim);
}

Call::Call(Scope& scope, const Node& node, const OpMatch& match, Part part)
    : scope_(scope), node_(node), op_(*match.op), part_(part), arguments_(op_.parameters.size()) {
  if (op_.is_variadic) return;
  // Python's own operators have no parameter names to rely on.
  const bool is_positional = !node.target.starts_with("aten.");
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const auto& [name, argument] = node.inputs[i];
    const auto named = std::ranges::find(op_.parameters, name, &Parameter::name);
    const size_t position = named == op_.parameters.end() && is_positional
                                ? i
                                : static_cast<size_t>(named - op_.parameters.begin());
    if (const auto* unsupported = std::get_if<Unsupported>(&argument.value)) {
      fail("argument '{}' is {}, which is not supported", name, unsupported->what);
    } else if (match.variant == Variant::kOut && name == "out") {
      out_ = &argument;
    } else if (position < arguments_.size()) {
      arguments_[position] = &argument;
    } else {
      fail("argument '{}' is not supported", name);
    }
  }
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (arguments_[i] != nullptr) continue;
    if (!op_.parameters[i].fallback) fail("argument '{}' is missing", op_.parameters[i].name);
    arguments_[i] = &*op_.parameters[i].fallback;
  }
}

const Argument& Call::argument(std::string_view name) const {
  if (name == "out" && out_ != nullptr) return *out_;
  const auto found = std::ranges::find(op_.parameters, name, &Parameter::name);
  if (found == op_.parameters.end()) fail("argument '{}' is missing", name);
  return *arguments_[found - op_.parameters.begin()];
}

bool Call::has(std::string_view name) const {
  return std::ranges::count(op_.parameters, name, &Parameter::name) > 0 &&
         !std::holds_alternative<std::monostate>(argument(name).value);
}

bool Call::is_tensor(std::string_view name) const {
  const auto* reference = std::get_if<Reference>(&argument(name).value);
  return reference != nullptr && std::holds_alternative<Tensor>(scope_.lookup(reference->name));
}

const Tensor& Call::tensor_item(std::string_view name) const {
  if (!is_tensor(name)) wrong_kind(name, "a tensor");
  return std::get<Tensor>(scope_.lookup(std::get<Reference>(argument(name).value).name));
}

Value Call::part_of(const Argument& argument, Part part) const {
  if (const auto* number = std::get_if<std::complex<double>>(&argument.value)) {
    return full(graph(), DType::kF64, {}, part == Part::kReal ? number->real() : number->imag());
  }
  const Item item = scope_.item_of(argument);
  const auto* tensor = std::get_if<Tensor>(&item);
  if (tensor != nullptr && tensor->imaginary != nullptr) {
    return (part == Part::kReal ? tensor->real : tensor->imaginary)->read();
  }
  const Value real = scope_.value_of(item);
  return part == Part::kReal ? real : full(graph(), real.dtype(), real.shape(), 0);
}

Value Call::self() const { return tensor(op_.parameters.at(0).name); }
Value Call::tensor(std::string_view name) const {
  return part_of(argument(name), selects_elements(name) ? Part::kReal : part_);
}
Value Call::optional_tensor(std::string_view name) const {
  return has(name) ? tensor(name) : Value();
}

Complex Call::complex(std::string_view name) const {
  return {part_of(argument(name), Part::kReal), part_of(argument(name), Part::kImaginary)};
}

const std::vector<Argument>& Call::list(std::string_view name) const {
  const auto* items = std::get_if<std::vector<Argument>>(&argument(name).value);
  if (items == nullptr) wrong_kind(name, "a list");
  return *items;
}

Values Call::tensors(std::string_view name) const {
  Values values;
  for (const Argument& item : list(name)) {
    const bool is_none = std::holds_alternative<std::monostate>(item.value);
    if (is_none && name == "tensors") fail("expected tensors, found None");
    values.push_back(is_none ? Value()
                             : part_of(item, selects_elements(name) ? Part::kReal : part_));
  }
  return values;
}

SymInt Call::size_of(const Argument& argument, std::string_view name) const {
  const Item item = scope_.item_of(argument);
  if (const auto* boolean = std::get_if<SymBool>(&item)) return boolean->holds;
  if (!std::holds_alternative<SymInt>(item)) wrong_kind(name, "an integer");
  return std::get<SymInt>(item);
}

SymInt Call::size(std::string_view name) const { return size_of(argument(name), name); }

Shape Call::sizes(std::string_view name) const {
  if (!std::holds_alternative<std::vector<Argument>>(argument(name).value)) return {size(name)};
  Shape values;
  for (const Argument& item : list(name)) values.push_back(size_of(item, name));
  return values;
}

Shape Call::sizes(std::string_view name, int count) const {
  Shape values = sizes(name);
  if (values.size() == 1) values = Shape(count, values[0]);
  if (std::ssize(values) != count) wrong_kind(name, fmt::format("{} integers", count));
  return values;
}

int64_t Call::integer(std::string_view name) const { return known_value(size(name), name); }
double Call::real(std::string_view name) const { return real_of(scope_, argument(name), name); }

std::vector<double> Call::reals(std::string_view name) const {
  std::vector<double> values;
  for (const Argument& item : list(name)) values.push_back(real_of(scope_, item, name));
  return values;
}

const std::string& Call::text(std::string_view name) const {
  const auto* value = std::get_if<std::string>(&argument(name).value);
  if (value == nullptr) wrong_kind(name, "a string");
  return *value;
}

int Call::dim(std::string_view name, int rank) const { return wrap_dim(integer(name), rank); }

Dims Call::dims(std::string_view name, int rank) const {
  Dims values;
  for (const SymInt& dim : sizes(name)) values.push_back(wrap_dim(known_value(dim, name), rank));
  return values;
}

const TensorMeta& Call::result_meta(size_t index) const {
  const std::vector<std::string> names = output_names(node_);
  if (index >= names.size()) fail("expected {} results, found {}", index + 1, names.size());
  return scope_.meta_of(names[index]);
}

DType Call::result_dtype(size_t index) const { return supported_dtype(result_meta(index)).real; }

const TensorMeta& Call::meta(std::string_view name) const {
  if (!is_tensor(name)) wrong_kind(name, "a tensor");
  return scope_.meta_of(std::get<Reference>(argument(name).value).name);
}

Strided Call::eager_layout(std::string_view name) const { return example_layout(meta(name)); }
Strided Call::eager_result_layout() const { return example_layout(result_meta()); }

DType Call::promoted_dtype(std::string_view first, std::string_view second) const {
  const auto operand = [&](std::string_view name) {
    const Value value = tensor(name);
    if (is_tensor(name))
      return std::pair(value.rank() == 0 ? Priority::kRankZero : Priority::kTensor, value.dtype());
    // A Python float has the default dtype.
    return std::pair(Priority::kNumber, is_float(value.dtype()) ? DType::kF32 : value.dtype());
  };
  const auto [low, high] = std::minmax({operand(first), operand(second)});
  if (low.first != high.first && category(low.second) <= category(high.second)) return high.second;
  return promote_types(low.second, high.second);
}

void Call::write(std::string_view name, Value contents) const {
  const Tensor& target = tensor_item(name);
  (part_ == Part::kReal ? target.real : target.imaginary)->assign(contents);
}

void Call::require(const SymInt& holds, std::string message, Shape values) const {
  graph().require({holds, std::move(message), std::move(values)});
}

}  // namespace rushlight::aten
