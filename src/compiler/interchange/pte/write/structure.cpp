#include <fmt/core.h>

#include "compiler/interchange/pte/write/method.h"
#include "support/json_value.h"
#include "support/lists.h"

namespace rushlight::pte {
namespace {

std::string tree_json(std::string_view type, const std::string& context, const std::string& items) {
  return fmt::format(R"({{"type": "builtins.{}", "context": {}, "children_spec": [{}]}})", type,
                     json_string(context), items);
}

// The arguments or the result of a call. ExecuTorch requires a scalar input to equal the value in
// its slot, so a scalar that varies is passed as a tensor of rank 0.
class Side {
 public:
  Side(const std::vector<int>& tensors, std::vector<int>& leaves, bool is_result, Assembler& out)
      : tensors_(tensors), leaves_(leaves), is_result_(is_result), out_(out) {}

  std::string node(JsonValue json) {
    const std::string_view kind = json["kind"].string();
    if (kind == "dict") return tree_json("dict", json["keys"].dump(), items(json["items"]));
    if (const auto children = json.find("items"))
      return tree_json(kind == "list" ? "list" : "tuple", "null", items(*children));
    int slot =
        kind == "constant" ? literal(json.find("value")) : tensors_.at(json["index"].integer());
    if (kind == "number" && is_result_) {
      const DType dtype = out_.tensor_at(slot).dtype;
      const int number = is_float(dtype)         ? out_.add(0.0)
                         : dtype == DType::kBool ? out_.add(false)
                                                 : out_.add(int64_t{0});
      slot = out_.call("aten::_local_scalar_dense", {slot, number});
    }
    leaves_.push_back(slot);
    return R"({"type": null, "context": null, "children_spec": []})";
  }

  std::string items(JsonValue list) {
    return comma_list(list, [&](JsonValue item) { return node(item); });
  }

 private:
  int literal(const std::optional<JsonValue>& value) {
    using enum JsonValue::Kind;
    switch (value ? value->kind() : kNull) {
      case kBoolean: return out_.flag(value->boolean());
      case kInteger: return out_.add(value->integer());
      case kReal: return out_.add(value->real());
      case kString: return out_.add(std::string(value->string()));
      default: return out_.none();
    }
  }

  const std::vector<int>& tensors_;
  std::vector<int>& leaves_;
  bool is_result_;
  Assembler& out_;
};

}  // namespace

void add_structure(std::string_view call_structure, const std::vector<int>& inputs,
                   const std::vector<int>& results, Assembler& out, AssembledMethod& method) {
  const JsonDocument document(call_structure);
  const JsonValue root = document.root();
  Side arguments(inputs, method.inputs, false, out);
  const std::string positional = tree_json("tuple", "null", arguments.items(root["args"]));
  const std::string keys =
      comma_list(root["kwargs"], [](JsonValue keyword) { return json_string(keyword.key()); });
  const std::string keywords = tree_json("dict", "[" + keys + "]", arguments.items(root["kwargs"]));
  method.arguments_spec =
      fmt::format("[1, {}]", tree_json("tuple", "null", positional + ", " + keywords));
  method.result_spec =
      fmt::format("[1, {}]", Side(results, method.outputs, true, out).node(root["result"]));
}

}  // namespace rushlight::pte
