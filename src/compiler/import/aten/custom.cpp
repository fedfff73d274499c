// Operators that a model's author has defined with `torch.library`. They become calls by name.
#include <algorithm>
#include <array>

#include "compiler/import/aten/call.h"
#include "compiler/import/aten/call_structure.h"
#include "compiler/import/aten/formula.h"
#include "compiler/import/aten/sharing.h"
#include "compiler/ops/external.h"
#include "format/external.h"
#include "runtime/kernel.h"
#include "support/error.h"
#include "support/json_value.h"
#include "support/lists.h"

namespace rushlight::aten {
namespace {

// An op of these that has no row is a gap in the table, which no app is expected to fill.
constexpr auto kOwnNamespaces = std::to_array<std::string_view>(
    {// Python's, on sizes.
     "_operator", "builtins", "math",
     // PyTorch's operators.
     "aten", "export", "higher_order", "onnx", "prim", "prims", "profiler", "rngprims", "sparse",
     "torch", "torch_attn", "torch_nn",
     // Its quantization, backends and collectives.
     "_c10d_functional", "_quantized", "ao", "c10d", "c10d_functional", "inductor", "mkl", "mkldnn",
     "onednn", "quantized", "quantized_decomposed", "semi_structured", "torchao",
     // ExecuTorch's.
     "dim_order_ops", "et_vk", "executorch_prim", "llama"});

// From "mylib.blur.default" to "mylib::blur".
std::string kernel_name(std::string target) {
  if (target.ends_with(".default")) target.erase(target.rfind('.'));
  return target.replace(target.find('.'), 1, "::");
}

class CallBuilder {
 public:
  explicit CallBuilder(const Call& call)
      : call_(call), symbols_(call.scope().translation().sizes) {}

  Outputs run() {
    const std::string members = comma_list(call_.node().inputs, [&](const auto& input) {
      const auto& [name, argument] = input;
      return json_string(name) + ": " + add(argument);
    });
    const std::string text = "{" + members + "}";
    external_.inputs.push_back(constant(call_.graph(), vector_constant<char>(DType::kU8, text)));

    const std::vector<std::string> names = output_names(call_.node());
    if (names.empty() || std::ranges::count(names, "") > 0)
      fail("a custom op must return tensors, and may not write to its arguments");
    for (size_t i = 0; i < names.size(); ++i) external_.results.push_back(result_type(i));
    if (external_.inputs.size() + names.size() > kMaxOperands ||
        external_.integers.size() > kMaxIntegers) {
      fail("a custom op may have {} tensors and {} integers in all", kMaxOperands - 1,
           kMaxIntegers);
    }
    external_.backend = kCustomBackend;
    external_.kernel = kernel_name(call_.node().target);
    return call_external(call_.graph(), external_);
  }

 private:
  template <class T>
  static std::string placed(std::string_view kind, std::vector<T>& list, const T& item,
                            std::string_view more = "") {
    list.push_back(item);
    return fmt::format(R"({{"kind": "{}", "index": {}{}}})", kind, list.size() - 1, more);
  }

  // Gives the argument's JSON.
  std::string add(const Argument& argument) {
    const auto& value = argument.value;
    if (std::holds_alternative<std::monostate>(value) || std::holds_alternative<Ignored>(value))
      return literal_json("null");
    if (const auto* text = std::get_if<std::string>(&value))
      return literal_json(json_string(*text));
    if (const auto* dtype = std::get_if<ScalarType>(&value))
      return literal_json(json_string(name_of(dtype->real)));
    if (const auto* real = std::get_if<double>(&value))
      return placed("real", external_.reals, *real);
    if (const auto* list = std::get_if<std::vector<Argument>>(&value)) {
      const std::string items = comma_list(*list, [&](const Argument& item) { return add(item); });
      return fmt::format(R"({{"kind": "list", "items": [{}]}})", items);
    }
    const Item item = call_.scope().item_of(argument);
    if (const auto* integer = std::get_if<SymInt>(&item))
      return placed("integer", external_.integers, *integer);
    if (const auto* boolean = std::get_if<SymBool>(&item))
      return placed("boolean", external_.integers, boolean->holds);
    const Value tensor = call_.scope().value_of(item);
    note_sizes(std::get<Reference>(value).name, tensor);
    // An archive does not say whether the op returns a view, but a kernel in Python shows it.
    return placed("tensor", external_.inputs, tensor,
                  is_aliasing_observable(call_) ? R"(, "sharing_shows": true)" : "");
  }

  // A size that depends on data is known only by the operands that have it.
  void note_sizes(const std::string& name, Value tensor) {
    const auto meta = call_.scope().source().tensors.find(name);
    if (meta == call_.scope().source().tensors.end()) return;
    for (size_t dim = 0; dim < std::min(meta->second.sizes.size(), tensor.shape().size()); ++dim) {
      const Formula& formula = meta->second.sizes[dim].formula;
      if (formula.kind == Formula::Kind::kSymbol) symbols_[formula.text] = tensor.shape()[dim];
    }
  }

  Type result_type(size_t index) const {
    Type type = {call_.result_dtype(index), {}};
    for (const RecordedSize& recorded : call_.result_meta(index).sizes) {
      const auto size = evaluate(recorded.formula, [&](const Formula& leaf) {
        const auto found = symbols_.find(leaf.text);
        return found != symbols_.end() ? std::optional(found->second) : std::nullopt;
      });
      if (!size) {
        fail(
            "the sizes of a custom op's results must follow from those of its arguments; return "
            "the largest size, and a count");
      }
      type.shape.push_back(*size);
    }
    return type;
  }

  const Call& call_;
  std::map<std::string, SymInt> symbols_;
  ExternalCall external_;
};

}  // namespace

const Op* custom_op_for(const std::string& target) {
  static const Op kCustom =
      parse_row({"custom::op(...)", [](Call& call) { return CallBuilder(call).run(); }});
  const size_t dot = target.find('.');
  const bool is_custom = dot != std::string::npos && target.rfind('.') != dot &&
                         std::ranges::count(kOwnNamespaces, target.substr(0, dot)) == 0;
  return is_custom ? &kCustom : nullptr;
}

}  // namespace rushlight::aten
